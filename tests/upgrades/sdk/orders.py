"""An order book on the official Python SDK: python orders.py stdio|http|http-json|http-resumed BOOK FACTOR"""

import json
import socket
import sys
import uuid
from pathlib import Path

import anyio
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from mcp.server.streamable_http import EventMessage, EventStore

mode, book_file, factor = sys.argv[1:]
book = {}
server = MCPServer("orders", log_level="ERROR")


def answer(value):
    Path(book_file).write_text(json.dumps(book))
    return json.dumps(value)


@server.tool(structured_output=False)
async def create_order(context: Context) -> str:
    if mode == "http-resumed":
        await context.close_sse_stream()
        await anyio.sleep(0.2)
    book[made := str(uuid.uuid4())] = 0
    return answer({"id": made})


@server.tool(structured_output=False)
def update_order(id: str, quantity: int) -> str:
    if id in book:
        book[id] = quantity * int(factor)
    return answer({"ok": id in book})


class Events(EventStore):
    events = []

    async def store_event(self, stream_id, message):
        self.events.append((stream_id, message))
        return str(len(self.events))

    async def replay_events_after(self, last_event_id, send_callback):
        stream = self.events[int(last_event_id) - 1][0]
        for number, (own, message) in enumerate(self.events, 1):
            if number > int(last_event_id) and own == stream and message:
                await send_callback(EventMessage(message, str(number)))
        return stream


answer(None)
if mode == "stdio":
    server.run()
else:
    events = Events() if mode == "http-resumed" else None
    app = server.streamable_http_app(json_response=mode == "http-json", event_store=events, retry_interval=50)
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
