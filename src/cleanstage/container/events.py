"""The engine's long operations on images, which answer with a stream of JSON events.

The status of such an answer is sent before the work is done, so a failure may come as an event.
docker-py's own calls pass over some of those, and its `build` first runs every credential helper.
"""

from collections.abc import Iterator, Mapping
from typing import IO, Any

from docker.errors import APIError
from docker.utils.json_stream import json_stream
from requests import Response

from cleanstage.container.engine import check_disk, client

Upload = IO[bytes] | bytes | Iterator[bytes]
Parameters = Mapping[str, str | list[str] | None]


def request(
    method: str,
    path: str,
    parameters: Parameters,
    tar: Upload | None = None,
    headers: Mapping[str, bytes] | None = None,
) -> Response:
    """An answer whose body is yet to be read. There is no timeout, as a step may be silent for long."""
    api = client().api
    all_headers: dict[str, str | bytes] = dict(headers or {})
    if tar is not None:
        all_headers["Content-Type"] = "application/x-tar"
    url = f"{api.base_url}/v{api.api_version}{path}"
    response = api.request(method, url, params=parameters, data=tar, headers=all_headers, stream=True)
    try:
        api._raise_for_status(response)  # type: ignore[attr-defined]
    except APIError as refusal:
        check_disk(str(refusal.explanation))
        raise
    return response


def output_of(
    path: str, parameters: Parameters, tar: Upload | None = None, headers: Mapping[str, bytes] | None = None
) -> Iterator[str]:
    """Posts the request, and yields the lines that the engine prints. Any failure is an `APIError`."""
    with request("POST", path, parameters, tar, headers) as response:
        # The library takes bytes too, though its type stubs do not say so.
        stream: Iterator[Any] = json_stream(response.iter_content(chunk_size=None))  # type: ignore[arg-type]
        for event in stream:
            yield from (event.get("stream") or "").splitlines()
            # `error` is the older spelling, and the only one of some engines.
            failure = (event.get("errorDetail") or {}).get("message") or event.get("error")
            if failure:
                check_disk(failure)
                raise APIError(failure, explanation=failure.strip())


def run(
    path: str, parameters: Parameters, tar: Upload | None = None, headers: Mapping[str, bytes] | None = None
) -> None:
    for _ in output_of(path, parameters, tar, headers):
        pass
