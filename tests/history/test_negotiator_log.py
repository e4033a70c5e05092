import gzip
import random
import textwrap
import tracemalloc

import pytest

from poolbot.history.log_view import show_log
from poolbot.history.negotiator_log import preemptions_in
from poolbot.reply.errors import BadUsage

OLD = "3/9 08:15:02       Preempting bulk@a.test (prio=812.40) on vm2@n7.a.test for rush@a.test (prio=0.62)"
NEW = (
    "03/09/26 08:15:02.512 (pid:77) (D_ALWAYS)       Preempting bulk@a.test (user prio=812.40, startd rank=0.00) on "
    "slot2@n7.a.test for rush@a.test (user prio=0.62, startd rank={rank})"
)


def read(text, size=1 << 20):
    data = text.encode()
    return list(preemptions_in(data[start : start + size] for start in range(0, len(data), size)))


@pytest.mark.parametrize(
    ("line", "when", "victim", "priority", "cause"),
    [
        (OLD, "3/9 08:15:02", "bulk@a.test", 812.4, "user-priority"),
        (OLD.replace("812.40", "0.50"), "3/9 08:15:02", "bulk@a.test", 0.5, "preemption"),
        (NEW.format(rank="0.00"), "03/09/26 08:15:02", "bulk@a.test", 812.4, "user-priority"),
        (NEW.format(rank="10.00"), "03/09/26 08:15:02", "bulk@a.test", 812.4, "machine-rank"),
        (
            NEW.format(rank="0.00").replace("bulk@a.test", "various_dSlot_users"),
            "03/09/26 08:15:02",
            "several users",
            None,
            "preemption",
        ),
    ],
)
def test_each_format(line, when, victim, priority, cause):
    (found,) = read(f"3/9 08:15:01 Matched 4.0 rush@a.test preempting none\n{line}\n")
    assert (found.when, found.victim, found.victim_priority, found.winner, found.cause) == (
        when,
        victim,
        priority,
        "rush@a.test",
        cause,
    )


@pytest.mark.parametrize("seed", range(30))
def test_wrapping_quoting_and_chunk_size_change_nothing(seed):
    rng = random.Random(seed)
    lines = [rng.choice([OLD, NEW.format(rank="3.00"), "3/9 08:15:03 Negotiating with café"]) for _ in range(60)]
    quote = rng.choice(["", "> ", ">> "])
    wrapped = [
        quote + part for line in lines for part in textwrap.wrap(line, rng.randint(50, 90), break_on_hyphens=False)
    ]
    expected = read("\n".join(lines))
    assert len(expected) == sum("Preempting" in line for line in lines)
    assert read(rng.choice(["\n", "\r\n"]).join(wrapped), rng.randint(1, 3000)) == expected


@pytest.mark.slow
def test_a_large_log_is_streamed(tmp_path):
    path = tmp_path / "NegotiatorLog"
    with path.open("wb") as file:
        file.write(OLD.encode() + b"\n" * 5000)
        file.seek(1 << 30)  # a sparse gigabyte with no line break in it
        file.write(b"\n" + OLD.encode())
    tracemalloc.start()
    reply = show_log(path, lambda _: True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (reply.data["total"], reply.data["by_cause"]) == (2, {"user-priority": 2})
    assert peak < 20 << 20


@pytest.mark.parametrize(
    "content", [gzip.compress(OLD.encode()), OLD.encode("utf-16"), None], ids=["gzip", "utf-16", "absent"]
)
def test_what_is_not_a_log_is_refused(tmp_path, content):
    if content:
        (tmp_path / "log").write_bytes(content)
    with pytest.raises(BadUsage, match="not a text log" if content else "Cannot read"):
        show_log(tmp_path / "log", lambda _: True)
