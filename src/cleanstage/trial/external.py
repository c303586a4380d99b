"""External services: relayed into the container at their own address, and probed at a trial's start."""

import contextlib
import functools
import hashlib
import json
import socket
from collections.abc import Iterator

from cleanstage.container.container import Container
from cleanstage.errors import EnvironmentFailure
from cleanstage.guest import wire
from cleanstage.stores.changes import Change
from cleanstage.suite.external import External
from cleanstage.suite.world import World
from cleanstage.trial import stage
from cleanstage.trial.spec import TrialSpec

_CONNECT_SECONDS = 10


@contextlib.contextmanager
def relayed(container: Container, world: World) -> Iterator[list[EnvironmentFailure]]:
    """Raises `EnvironmentFailure` if a service is down at the start, or was at any time in the block.

    The list that it gives holds each outage as soon as it is met.
    The host chooses where each connection goes, so nothing in the container can name another address.
    """
    outages: list[EnvironmentFailure] = []

    def relay(name: str, channel: wire.Channel) -> None:
        try:
            peer = _connect(name, world.external[name])
        except EnvironmentFailure as outage:
            outages.append(outage)
        else:
            wire.splice(channel, peer)

    hosts = list(dict.fromkeys(service.host for service in world.external.values()))
    for name, service in world.external.items():
        _connect(name, service).close()
        address, hostname = _inside(service.host, hosts.index(service.host))
        container.guest.relay.listen(
            f"external/{service.address}",
            functools.partial(relay, name),
            port=service.port,
            address=address,
            hostname=hostname,
        )
    yield outages
    if outages:
        raise outages[0]


def _inside(host: str, number: int) -> tuple[str, str | None]:
    """The address at which the container reaches a host, and the name that must lead there."""
    if host == "localhost":
        return "127.0.0.1", None
    if host.replace(".", "").isdigit():
        return host, None
    # Each name gets a loopback address of its own, as two may use the same port.
    return f"127.1.0.{number + 1}", host


def _connect(name: str, service: External) -> socket.socket:
    try:
        peer = socket.create_connection((service.host, service.port), _CONNECT_SECONDS)
    except (OSError, UnicodeError) as error:
        cause = f"cannot reach the external service {name} at {service.address}: {error}"
        raise EnvironmentFailure(cause, mend="Start it, or correct its `address`.") from None
    peer.settimeout(None)
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return peer


def baseline(spec: TrialSpec) -> dict[str, str]:
    """What the probes print in a fresh container before any trial. No seed says what they should."""
    with stage.container_for(spec) as container:
        stage.begin(container, spec)
        with relayed(container, spec.world):
            return _probe(container, spec)


def with_probes(container: Container, spec: TrialSpec, fingerprint: str) -> tuple[str, list[Change]]:
    """The start's fingerprint, moved by each probe that does not print its baseline, and how those differ."""
    moved = {
        name: output for name, output in _probe(container, spec).items() if output != spec.probed.get(name)
    }
    if not moved:
        return fingerprint, []
    joined = hashlib.sha256(json.dumps([fingerprint, moved], sort_keys=True).encode()).hexdigest()
    changes = [
        Change.between(f"external/{name}", {"output": spec.probed.get(name)}, {"output": output})
        for name, output in moved.items()
    ]
    return joined[: len(fingerprint)], changes


def _probe(container: Container, spec: TrialSpec) -> dict[str, str]:
    outputs, seconds = {}, spec.limits.command_seconds
    for name, service in spec.world.external.items():
        if service.probe is None:
            continue
        done = container.guest.files.run(service.probe, user="agent", seconds=seconds)
        if done.timed_out or done.exit_code:
            how = "timed out" if done.timed_out else f"exited with {done.exit_code}"
            raise EnvironmentFailure(
                f"the probe of the external service {name} {how}: {done.output[-500:].strip()}",
                mend="It runs in the container, and must exit 0 even when the service is empty.",
            )
        outputs[name] = done.output.removesuffix("\n")
    return outputs
