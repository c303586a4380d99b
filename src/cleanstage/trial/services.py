"""The user's own services in a trial. Their code is sent at its start, so an edit needs no bake."""

from cleanstage.container.container import Container
from cleanstage.image.migration import service_folder
from cleanstage.trial.spec import TrialSpec

IDLE_SECONDS = 10
"""How long a service without `ready` must be idle, with no port open, to be taken for a worker."""
WORKER_IDLE_SECONDS = 1
"""The same, once a trial of the run has shown it to be one."""

_workers: set[tuple[str, str]] = set()
"""Each by its run and its settings."""


def start(container: Container, spec: TrialSpec) -> None:
    """Starts them in the order written. What they write until they are ready is not the agent's change."""
    for service in spec.world.own_services:
        user, folder = "root" if service.root else "service", service.files and service_folder(service.name)
        if service.files and folder:
            container.unpack(spec.service_files[service.name], folder, user=user, mode=0o700)
        settings = service.model_dump(include={"name", "command", "env", "ready", "ready_seconds"})
        sites = [spec.baked.sites[service.name]] if service.pip else []
        settings |= {"user": user, "folder": folder, "sites": sites}
        identity = (spec.run_id, service.model_dump_json())
        settings["idle_seconds"] = WORKER_IDLE_SECONDS if identity in _workers else IDLE_SECONDS
        if container.call("services.start", service.ready_seconds, settings=settings):
            _workers.add(identity)
    if spec.world.own_services:
        container.call("diff.absorb", 600)


def check(container: Container, spec: TrialSpec) -> None:
    """Raises `EnvironmentFailure` if one has died. A root agent may well stop root's, as part of its task."""
    if names := [service.name for service in spec.world.own_services if not service.root]:
        container.call("services.check", names=names)
