"""`parley serve`: replicas of the in-process engine behind Ray Serve. Each batches the calls that reach it."""

import os
import signal
import sys
import threading
from dataclasses import replace

import ray
from pydantic import ValidationError
from ray import serve
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from engine.serving import open_engine
from engine.serving.wire import MAX_BODY_BYTES, METHODS
from engine.types import EngineError, EngineSettings

APPLICATION = "parley"


def _keep_replica_port_on_loopback() -> None:
    """Each replica opens a gRPC port that takes pickles from any interface, and Ray has no setting for it."""
    from ray.serve._private import replica

    bind = replica.add_port_to_grpc_server
    replica.add_port_to_grpc_server = lambda server, address: bind(server, address.replace("[::]", "127.0.0.1"))


class Replica:
    async def __init__(self, settings: EngineSettings, private: bool) -> None:  # type: ignore[misc]  # Ray awaits it
        if private:
            _keep_replica_port_on_loopback()
        self._engine = await open_engine(settings)

    async def __call__(self, request: Request) -> Response:
        method = request.url.path.strip("/")
        if method not in METHODS or request.method != "POST":
            return PlainTextResponse(f"POST to one of: {', '.join(METHODS)}.", 404)
        if int(request.headers.get("content-length", MAX_BODY_BYTES + 1)) > MAX_BODY_BYTES:
            return PlainTextResponse(f"A request needs a length, of at most {MAX_BODY_BYTES >> 20} MB.", 413)
        sent, received = METHODS[method]
        try:
            argument = sent.validate_json(await request.body())
            arguments = () if argument is None else argument if isinstance(argument, tuple) else (argument,)
            result = await getattr(self._engine, method)(*arguments)
        except ValidationError:  # its message would quote the text
            return PlainTextResponse(f"The body is no valid argument for {method}.", 400)
        except EngineError as error:
            return PlainTextResponse(str(error), 400)
        return Response(received.dump_json(result), media_type="application/json")


def start_server(settings: EngineSettings, host: str, port: int, replicas: int, gpus: float, ray_address: str) -> None:
    threads = settings.threads or max((os.cpu_count() or 1) // replicas, 1)
    settings = replace(settings, url="", threads=threads, weights=settings.weights and settings.weights.resolve())
    try:
        if ray_address:
            ray.init(ray_address)
        else:
            ray.init("local", include_dashboard=False, object_store_memory=128 * 2**20, _node_ip_address="127.0.0.1")
        serve.start(http_options={"host": host, "port": port}, logging_config={"enable_access_log": False})
        deployment = serve.deployment(
            Replica,
            num_replicas=replicas,
            max_ongoing_requests=256,
            max_queued_requests=1024,
            health_check_period_s=2,
            logging_config={"enable_access_log": False},
            ray_actor_options={"num_cpus": threads if ray_address else 0, "num_gpus": gpus},
        )
        serve.run(deployment.bind(settings, not ray_address), name=APPLICATION)
    except (RuntimeError, ValueError, OSError, ray.exceptions.RayError) as error:
        ray.shutdown()
        cause = str(error).strip().splitlines()[-1]
        raise EngineError(
            f"Could not serve on {host}:{port}: {cause}\nCheck the port, the cluster and [engine]."
        ) from error


def run_server(settings: EngineSettings, host: str, port: int, replicas: int, gpus: float, ray_address: str) -> None:
    start_server(settings, host, port, replicas, gpus, ray_address)
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    print(f'Serving. In the bot\'s config.toml, set url = "http://{host}:{port}" under [engine].', file=sys.stderr)
    stopping.wait()
    serve.delete(APPLICATION)
    ray.shutdown()
