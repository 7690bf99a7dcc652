"""How an agent and its supervisor prove to each other that they hold the job's secret, without sending it."""

from __future__ import annotations

import hmac
import secrets

SECRET_VARIABLE = "PAIRUN_SECRET"
MAX_GREETING_BYTES = 4096


def new_secret() -> str:
    return secrets.token_hex(32)


def proof(secret: str, role: str, challenge: object) -> str:
    """The role keeps one side's proof from being played back as the other's."""
    return hmac.new(secret.encode(), f"{role}:{challenge!a}".encode(), "sha256").hexdigest()


def is_proof(offered: object, secret: str, role: str, challenge: object) -> bool:
    return hmac.compare_digest(ascii(offered), ascii(proof(secret, role, challenge)))
