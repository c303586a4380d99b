"""The stdio MCP servers that a suite lists under `tools`."""

import re
from collections.abc import Collection
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from cleanstage import settings
from cleanstage.container.container import Container
from cleanstage.container.guest.mcp import McpServer
from cleanstage.container.janitor import janitor
from cleanstage.errors import InputError
from cleanstage.files import digests
from cleanstage.files.privacy.paths import PrivatePaths
from cleanstage.guest import layout
from cleanstage.image.packages.requirements import site_of
from cleanstage.messages import ToolSchema
from cleanstage.trial import stage
from cleanstage.trial.spec import TrialSpec


def attach(container: Container, spec: TrialSpec) -> None:
    """Makes the servers' tools callable. A server starts only when one of them is called."""
    for number, names in enumerate(spec.server_tools):
        container.guest.mcp.attach(_install(container, spec, number), names)


def tools_of(spec: TrialSpec, taken: Collection[str], suite: Path) -> list[list[ToolSchema]]:
    """Each server's tools. They are asked for once, before any trial, so a broken server is bad input."""
    if not spec.servers:
        return []
    try:
        listed = _cached(spec)
    except InputError as error:
        raise InputError(error.cause, mend=error.mend, file=suite) from None
    names = set(taken)
    for server, tools in zip(spec.servers, listed, strict=True):
        for tool in tools:
            if tool.name in names:
                cause = f"the MCP server `{server.mcp}` has a tool {tool.name}, and so has another source"
                raise InputError(cause, file=suite, mend="Rename it, or take one of them out of `tools`.")
            if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name):
                cause = (
                    f"the MCP server `{server.mcp}` has a tool {tool.name!r}, a name that model APIs refuse"
                )
                raise InputError(cause, file=suite, mend="Use up to 64 letters, digits, _ and -.")
            names.add(tool.name)
    return listed


def _cached(spec: TrialSpec) -> list[list[ToolSchema]]:
    schemas = TypeAdapter(list[list[ToolSchema]])
    file = (
        settings.cache_dir("mcp")
        / f"{digests.digest([spec.baked.id, spec.servers], private_paths=PrivatePaths([]))}.json"
    )
    try:
        return schemas.validate_json(file.read_bytes())
    except (OSError, ValidationError):
        pass
    with janitor(spec.run_id), stage.container_for(spec) as container:
        stage.begin(container, spec)
        listed = [_describe(container, spec, number) for number in range(len(spec.servers))]
    file.write_bytes(schemas.dump_json(listed))
    return listed


def _describe(container: Container, spec: TrialSpec, number: int) -> list[ToolSchema]:
    command = spec.servers[number].mcp
    tools = container.guest.mcp.describe(_install(container, spec, number))
    if not tools:
        raise InputError(f"the MCP server `{command}` has no tools", mend="Take it out of `tools`.")
    try:
        return [
            ToolSchema(name=t["name"], description=t.get("description") or "", parameters=t["inputSchema"])
            for t in tools
        ]
    except (ValidationError, LookupError, TypeError):
        raise InputError(
            f"the MCP server `{command}` lists a tool without a `name` or an `inputSchema`"
        ) from None


def _install(container: Container, spec: TrialSpec, number: int) -> McpServer:
    server, folder = spec.servers[number], None
    if server.files:
        folder = f"{layout.ROOT}/mcp-{number + 1}"
        container.guest.files.unpack(spec.assets[server.files], folder, user="service", mode=0o700)
    site = site_of(server.pip) if server.pip else None
    return McpServer(name=f"mcp-{number + 1}", command=server.mcp, folder=folder, site=site, env=server.env)
