"""Delay and loss between two interfaces, since many kernels are built without netem."""

import random
import select
import socket
import threading
import time
from collections import deque
from contextlib import contextmanager

_SOL_PACKET, _PACKET_VNET_HDR = 263, 15  # the header carries the checksums that veth leaves undone


def _tap(interface):
    tap = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
    tap.setsockopt(_SOL_PACKET, _PACKET_VNET_HDR, 1)
    tap.bind((interface, socket.ETH_P_ALL))
    return tap


def _relay(left, right, delay, loss, stop):
    chance, waiting = random.Random(0), deque()
    while not stop.is_set():
        for tap in select.select([left, right], [], [], max(0, waiting[0][0] - time.monotonic()) if waiting else 0.1)[
            0
        ]:
            frame, (_, _, kind, *_) = tap.recvfrom(70_000)
            if kind != socket.PACKET_OUTGOING and chance.random() >= loss:
                waiting.append((time.monotonic() + delay, right if tap is left else left, frame))
        while waiting and waiting[0][0] <= time.monotonic():
            _, tap, frame = waiting.popleft()
            tap.send(frame)


@contextmanager
def slow_link(in_their_namespace, interfaces, delay, loss):
    stop, (left, right) = threading.Event(), in_their_namespace(lambda: list(map(_tap, interfaces)))
    thread = threading.Thread(target=_relay, args=(left, right, delay, loss, stop))
    with left, right:
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
