"""Serves the metrics and the health checks, if a port is set for them."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import structlog

from sidecar.daemon.watched import Watched
from sidecar.errors import SidecarError
from sidecar.settings import MetricsSettings


@asynccontextmanager
async def monitoring(settings: MetricsSettings, watched: Watched) -> AsyncIterator[None]:
    if settings.port is None:
        yield
        return
    from aiohttp import web

    from sidecar.daemon.probes import Probes

    runner = Probes(watched).runner()
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, settings.host, settings.port).start()
        except (OSError, UnicodeError) as error:
            raise SidecarError(
                f"cannot serve metrics on {settings.host}:{settings.port} ({_cause(error)}): "
                "set another metrics.host or metrics.port"
            ) from error
        host, port, *_ = runner.addresses[0]
        structlog.get_logger().info("serving /metrics, /health and /alive", host=host, port=port)
        yield
    finally:
        await runner.cleanup()


def _cause(error: Exception) -> str:
    code = getattr(error, "errno", None) or 0
    return os.strerror(code).lower() if code > 0 else "no such host"
