"""A TCP relay that makes a server seem far away."""

import asyncio
import contextlib
import threading
import time

from .cluster import free_port


async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float, opening: float) -> None:
    """`opening` is when the first bytes can leave."""
    under_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue()

    async def receive() -> None:
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(1 << 20):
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


def far_away(port: int, round_trip: float) -> int:
    """A port that leads to `port`, for as long as this program runs."""
    own_port = free_port()

    async def connect(client_reader: asyncio.StreamReader, client_writer: asyncio.StreamWriter) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        # TCP's own handshake takes one round trip.
        opening, delay = time.monotonic() + round_trip, round_trip / 2
        await asyncio.gather(relay(client_reader, writer, delay, opening), relay(reader, client_writer, delay, 0))

    loop = asyncio.new_event_loop()
    loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", own_port))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return own_port
