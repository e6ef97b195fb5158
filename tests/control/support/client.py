"""Runs one task through the official Python client, and prints its result."""

import asyncio
import json
import sys

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client


async def main(job):
    if "command" in job:
        server = StdioServerParameters(command=job["command"], args=["mcp"], env={"DSH_HOME": job["home"]})
    else:
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {job['token']}"}, timeout=60, trust_env=False)
        server = streamable_http_client(job["url"], http_client=http)

    async with Client(server, mode=job["mode"]) as client:

        async def tool(name, **arguments):
            result = await client.call_tool(name, arguments)
            assert not result.is_error, result
            return json.loads(result.content[0].text)

        default = (await tool("model_list"))["default"]
        session = await tool(
            "session_create", cwd=job["cwd"], provider=default["provider"], model=default["model"], preset="standard"
        )
        session_id = session["sessionId"]
        receipt = await tool("session_submit", sessionId=session_id, task=job["task"])
        while (await tool("session_poll", sessionIds=[session_id], waitMs=20000))["sessions"][0]["state"] != "idle":
            pass
        assert (await tool("session_list"))["total"] > 0
        return await tool("session_result", sessionId=session_id, requestId=receipt["requestId"])


for each in json.loads(sys.argv[1]):
    print(json.dumps(asyncio.run(main(each))))
