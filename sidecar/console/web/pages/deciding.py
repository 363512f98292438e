"""What every form that changes something has in common."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from aiohttp import web

from sidecar.console.web.gateway import GATEWAY
from sidecar.console.web.rendering import page
from sidecar.console.web.visitor import visitor_of
from sidecar.errors import SidecarError

LONGEST_NOTE = 2000


class RefusalError(SidecarError):
    """The form is at fault, or has been overtaken: sending it again would not help."""

    def __init__(self, cause: str, status: int = 400) -> None:
        super().__init__(cause)
        self.status = status


@dataclass(frozen=True, slots=True)
class Failure:
    cause: str
    status: int
    note: str


@dataclass(frozen=True, slots=True)
class Form:
    """Only `submit` makes one, and only for a visitor who may decide."""

    request: web.Request
    fields: Mapping[str, str]

    @property
    def note(self) -> str:
        return self.fields.get("note", "").replace("\r\n", "\n").strip()

    def action(self, *known: str) -> str:
        if (action := self.fields.get("action", "")) not in known:
            raise RefusalError("that is not something that can be done here")
        if action == "note" and not self.note:
            raise RefusalError("the note is empty: write it first")
        if len(self.note) > LONGEST_NOTE:
            raise RefusalError(f"the note has {len(self.note):,} characters, and {LONGEST_NOTE:,} will fit")
        return action

    async def decide(self, verb: str, **arguments: object) -> None:
        gateway, by = self.request.app[GATEWAY], visitor_of(self.request).name
        speaker = gateway.speaker_for(self.request.match_info["server"])
        await gateway.decide(speaker, verb, **{"note": self.note, "by": by, **arguments})


async def submit(
    request: web.Request,
    act: Callable[[Form], Awaitable[web.Response]],
    redraw: Callable[[web.Request, Failure], Awaitable[web.Response | None]],
) -> web.Response:
    """A failure is shown on the form's own page. If that cannot be drawn, the note is still handed back."""
    form, visitor = Form(request, await _fields(request)), visitor_of(request)
    if not visitor.can_decide:
        return _not_done(form, Failure(visitor.why_not, 403, form.note))
    try:
        return await act(form)
    except SidecarError as error:
        status = error.status if isinstance(error, RefusalError) else 503
        failure = Failure(sentence(error), status, form.note)
    try:
        return await redraw(request, failure) or _not_done(form, failure)
    except SidecarError:
        return _not_done(form, failure)


def back_to(path: str) -> web.Response:
    return web.Response(status=303, headers={"Location": path})


def sentence(error: SidecarError) -> str:
    cause = str(error)
    return f"{cause[:1].upper()}{cause[1:]}{'' if cause.endswith(('.', '?')) else '.'}"


async def _fields(request: web.Request) -> dict[str, str]:
    try:
        posted = await request.post()
    except (ValueError, LookupError):  # not a form, or not in the encoding that it names
        return {}
    return {name: value for name, value in posted.items() if isinstance(value, str)}


def _not_done(form: Form, failure: Failure) -> web.Response:
    return page(form.request, "not_done.html", status=failure.status, failure=failure, fields=form.fields)
