"""A TCP relay that makes a server seem far away, or behind a slow link."""

import asyncio
import contextlib
import math
import os
import re
import subprocess
import sys
import tempfile
import threading
import time

from .cluster import free_port
from .programs import shell


async def relay(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float, opening: float, rate: float
) -> None:
    """`opening` is when the first bytes can leave."""
    under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def receive() -> None:
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(1 << 20):
                await asyncio.sleep(len(data) / rate)
                under_way.put_nowait((max(time.monotonic(), opening) + delay, data))
        under_way.put_nowait((time.monotonic() + delay, b""))

    async def deliver() -> None:
        while not writer.is_closing():
            due, data = await under_way.get()
            await asyncio.sleep(due - time.monotonic())
            if data:
                writer.write(data)
            else:
                writer.close()

    await asyncio.gather(receive(), deliver())


def far_away(port: int, round_trip: float, bytes_per_second: float = math.inf) -> int:
    """A port that leads to `port`, for as long as this program runs."""
    own_port = free_port()

    async def connect(client_reader: asyncio.StreamReader, client_writer: asyncio.StreamWriter) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        # TCP's own handshake takes one round trip.
        opening, delay = time.monotonic() + round_trip, round_trip / 2
        await asyncio.gather(
            relay(client_reader, writer, delay, opening, bytes_per_second),
            relay(reader, client_writer, delay, 0, bytes_per_second),
        )

    loop = asyncio.new_event_loop()
    loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", own_port))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return own_port


def over_slow_link(command: list[str]) -> int:
    """Runs a program that reaches the cluster of KUBECONFIG at 32 Mbit/s, and 20 ms away."""
    config = shell("kubectl config view --minify --flatten")
    port = re.findall(r"server:.*:(\d+)", config)[0]
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(config.replace(f":{port}", f":{far_away(int(port), 0.02, 4e6)}"))
        file.flush()
        return subprocess.run(command, env=os.environ | {"KUBECONFIG": file.name}, check=False).returncode


if __name__ == "__main__":
    sys.exit(over_slow_link(sys.argv[1:]))
