"""`python rattler_create.py PREFIX CHANNEL SPEC...`: a conda environment, by the conda project's own library."""

import asyncio
import os
import sys


async def create(prefix: str, channel: str, *specs: str) -> None:
    import rattler

    records = await rattler.solve([channel], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(create(*sys.argv[1:]))
    os._exit(0)  # its threads can crash an interpreter that is shutting down
