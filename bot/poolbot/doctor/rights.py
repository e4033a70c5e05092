"""Why a daemon does not answer poolbot, or denies it."""

import os
from contextlib import suppress

from poolbot.ads.names import short
from poolbot.ads.node import Daemon
from poolbot.condor.pool import Pool
from poolbot.condor.settings import PoolSettings
from poolbot.doctor.checks import Check
from poolbot.doctor.tokens import examine_tokens
from poolbot.dropins import DEFAULT_IDENTITY, config_lines, token_command
from poolbot.reply.errors import DaemonDead, DaemonDenied, DaemonHung, PoolError
from poolbot.reply.words import listing, span

_ALLOW = "ALLOW_ADMINISTRATOR"


class Rights:
    def __init__(self, pool: Pool, settings: PoolSettings, now: float) -> None:
        self._pool, self._settings, self.now = pool, settings, now
        self.token_expiry, self._token_fault, self._issuers = examine_tokens(settings.token_directory, now)

    def collector_trouble(self, error: PoolError) -> Check:
        settings = self._settings
        if settings.condor_config and not os.access(settings.condor_config, os.R_OK):
            return Check(
                "error", "settings", f"pool.condor_config names {settings.condor_config}, which cannot be read."
            )
        return self.trouble("collector", settings.collector or "", error)

    def trouble_with(self, daemon: Daemon, error: PoolError) -> Check:
        if isinstance(error, DaemonDenied) and (wrong := self._wrong_domain(daemon)):
            return Check("error", daemon.kind, f"Denied: {wrong}", short(daemon.name), token_command(DEFAULT_IDENTITY))
        return self.trouble(daemon.kind, short(daemon.name), error)

    def trouble(self, part: str, host: str, error: PoolError) -> Check:
        advice = self._token_fault or "Check the token, and its ALLOW_READ."
        meanings = {
            DaemonDenied: f"Denied: it is running, but will not let poolbot read. {advice}",
            DaemonDead: "Dead: it is not running, or cannot be reached. Check its host.",
            DaemonHung: f"Hung: it did not answer within {span(self._settings.timeout)}. Check its host.",
        }
        return Check("error", part, meanings.get(type(error)) or Check.of(part, error).message, host)

    def lacking(self, daemon: Daemon, dropin: str) -> Check | None:
        """Three causes look alike to a client: no token, a token without the scope, and an identity that is not listed."""
        try:
            self._pool.identity(daemon, "ADMINISTRATOR")
            return None
        except DaemonDenied as denied:
            identity = denied.identity
        known = "@" in identity and not identity.endswith("@unmapped")
        cause, lines = self._not_allowed(daemon, identity, dropin) if known else self._not_recognised(daemon)
        return Check("error", daemon.kind, f"Denied ADMINISTRATOR: {cause}", short(daemon.name), lines)

    def _not_recognised(self, daemon: Daemon) -> tuple[str, str]:
        fault, lines = self._token_fault, token_command(DEFAULT_IDENTITY)
        if self._settings.token_directory is None:
            fault = "Put one into a folder, with mode 0600, and name that in pool.token_directory."
        fault = fault or self._wrong_domain(daemon)
        return (
            f"it accepts no token of poolbot's. {fault or 'The token must be signed with a key that this host has.'}",
            lines,
        )

    def _wrong_domain(self, daemon: Daemon) -> str:
        domain = ""
        with suppress(PoolError):
            domain = self._pool.trust_domain(daemon) if self._issuers else ""
        if not domain or domain in self._issuers:
            return ""
        return (
            f"Its TRUST_DOMAIN is {domain}, and the token is for {listing(sorted(self._issuers))}. Give it the pool's "
            "TRUST_DOMAIN. Or run this there, and add the result to poolbot's token file as a line of its own."
        )

    def _not_allowed(self, daemon: Daemon, identity: str, dropin: str) -> tuple[str, str]:
        own = f"{_ALLOW}_{daemon.kind.upper()}"
        knobs = self._pool.knobs(daemon, [_ALLOW, own])
        if identity in knobs.items(own if knobs[own] else _ALLOW):
            cause = f"it lists {identity}, so the token lacks that scope, or a DENY setting overrides the list."
            return cause, token_command(identity)
        if knobs[own]:
            return (
                f"{identity} is not in its {own}, which it reads in place of {_ALLOW}.",
                f"{own} = $({own}) {identity}",
            )
        return f"{identity} is not in its {_ALLOW}.", config_lines(
            dropin, identity, starting=f"{daemon.kind.upper()}.ALLOW"
        )
