"""The address at which agents on other machines reach this one. Tasks then use the same network."""

from __future__ import annotations

import ipaddress
import socket
from contextlib import suppress

import psutil

from pairun.agent.agent import LOOPBACK
from pairun.base.errors import PairunError, did_you_mean


def own_address(interface: str | None) -> str:
    addresses = {
        name: [each.address for each in found if each.family == socket.AF_INET]
        for name, found in psutil.net_if_addrs().items()
    }
    if interface:
        if not addresses.get(interface):
            known = [name for name in addresses if addresses[name]]
            hint = did_you_mean(interface, known) or f"; it has {', '.join(known)}"
            raise PairunError(f'{socket.gethostname()} has no IPv4 interface "{interface}"{hint}')
        return addresses[interface][0]
    working = [name for name, state in psutil.net_if_stats().items() if state.isup]
    own = [each for name in working for each in addresses.get(name, ()) if _reaches_other_machines(each)]
    # The host's name is the site's word on which network to use, unless it stands for loopback, as on Debian.
    with suppress(OSError):
        if len(own) > 1 and (named := socket.gethostbyname(socket.gethostname())) in own:
            return named
    return own[0] if own else LOOPBACK


def _reaches_other_machines(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return not parsed.is_loopback and not parsed.is_link_local
