"""One model's part of the page: its fields on the left, and the progress and result of each press on the right."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only, tree_structure

from calotype.web import parts, views
from calotype.web.guard import VISITOR_COOKIE
from calotype.web.jobs import Job, flag_for
from calotype.web.runner import JobRunner
from calotype.web.served import Served

Work = Callable[..., list[str]]
"""Is given a job and, by name, the values of its fields. Returns the views of its result."""
Example = Callable[[Path], dict[str, Any]]
"""Writes files into a folder, and returns values for some of the fields."""
Values = dict[Any, Any]

_SECONDS_PER_UPDATE = 0.5
_EMPTY = '<p class="empty">The result will appear here.</p>'
_OUTDATED = views.message("The settings have changed since this result. Press the button again to apply them.")
_SHOW_RESULTS = """() => {
  const results = [...document.querySelectorAll(".results")].find(each => each.offsetParent);
  const top = results.getBoundingClientRect().top;
  if (top < 0 || top > innerHeight / 2) results.scrollIntoView();
}"""
# Without preprocessing, each upload keeps its original name.
_EVENT: dict[str, Any] = {"preprocess": False, "concurrency_limit": None, "show_progress": "hidden"}


@dataclass(eq=False)
class _Action:
    button: gr.Button
    work: Work
    fields: dict[str, Any]
    """A field, or a list of them, under each name."""
    live: list[Any]

    @property
    def inputs(self) -> list[Any]:
        return list(tree_leaves(self.fields))


class _Press(NamedTuple):
    action: _Action
    values: Values
    job: Job


class Panel:
    """It remembers each browser's latest press, so that neither a reload nor a second click starts another job."""

    def __init__(self, served: Served, runner: JobRunner) -> None:
        self.served, self._runner = served, runner
        self._actions: list[_Action] = []
        self._example: tuple[gr.Button, Example, _Action] | None = None
        self._latest: dict[str, _Press] = {}
        self._lock = threading.Lock()

    def button(
        self,
        label: str,
        work: Work,
        fields: dict[str, Any],
        *,
        example: Example | None = None,
        primary: bool = True,
        live: Sequence[str] = (),
    ) -> None:
        """Messages that name the flag of a field, such as --font-name for "font_name", give its label instead.

        The result keeps itself in step with the fields named in `live`, so they never outdate it.
        """
        action = _Action(
            gr.Button(label, variant="primary" if primary else "secondary"),
            work,
            fields,
            [fields[name] for name in live],
        )
        self._actions.append(action)
        if example:
            self._example = gr.Button("Try an example", render=False), example, action

    def lay_out(self, blocks: gr.Blocks, build: Callable[["Panel"], None]) -> None:
        with gr.Row():
            with gr.Column():
                top = gr.Column()
                build(self)
                if self.served.to_fetch:
                    parts.hint(f"The first use downloads these models: {', '.join(self.served.to_fetch)}.")
            with gr.Column(scale=2, elem_classes="results"):
                self._status = gr.HTML(elem_classes="status")
                self._cancel = gr.Button("Cancel", visible=False)
                self._result = gr.HTML(_EMPTY, elem_classes="result")
        outputs = [self._status, self._cancel, self._result]
        for action in self._actions:
            self._connect(action, outputs)
        if self._example:
            with top:
                self._connect_example(*self._example, outputs)
        self._cancel.click(self._stop, **_EVENT)
        blocks.load(self._follow, None, outputs, **_EVENT)

    def last_pressed(self, request: gr.Request) -> float:
        press = self._latest.get(_visitor(request))
        return press.job.began if press else 0

    def _connect(self, action: _Action, outputs: list[Any]) -> None:
        def review(request: gr.Request, *values: Any) -> Values:
            return self._review(action, dict(zip(action.inputs, values, strict=True)), request)

        action.button.click(self._presser(action), action.inputs, outputs, trigger_mode="multiple", **_EVENT)
        action.button.click(None, js=_SHOW_RESULTS)
        if action.inputs:
            changes = [field.change for field in action.inputs]
            gr.on(changes, review, action.inputs, outputs, trigger_mode="always_last", **_EVENT)

    def _connect_example(self, button: gr.Button, example: Example, action: _Action, outputs: list[Any]) -> None:
        def fill() -> list[Any]:
            values = tree_map(lambda field: field.value, action.fields) | example(self._runner.new_folder())
            values = tree_map_only(Path, str, values)
            return list(tree_structure(action.fields).flatten_up_to(values))

        button.render()
        filled = button.click(fill, None, action.inputs, show_progress="minimal")
        filled.success(self._presser(action), action.inputs, outputs, **_EVENT)
        filled.success(None, js=_SHOW_RESULTS)

    def _presser(self, action: _Action) -> Callable[..., Iterator[Values]]:
        def press(request: gr.Request, *values: Any) -> Iterator[Values]:
            with self._lock:
                self._start(action, dict(zip(action.inputs, values, strict=True)), _visitor(request))
            yield from self._follow(request)

        return press

    def _start(self, action: _Action, values: Values, visitor: str) -> None:
        if earlier := self._latest.get(visitor):
            if (earlier.action, earlier.values) == (action, values) and earlier.job.is_sound:
                return
            earlier.job.cancel()
        labels = {flag_for(name): field.label for name, field in action.fields.items() if not isinstance(field, list)}
        job = Job(self.served.load, labels)
        self._latest[visitor] = _Press(action, values, job)
        self._runner.submit(job, lambda: action.work(job, **tree_map(values.get, action.fields)))

    def _follow(self, request: gr.Request) -> Iterator[Values]:
        press = self._latest.get(_visitor(request))
        while press and self._latest.get(_visitor(request)) is press:
            if press.job.finished.is_set():
                yield self._showing(views.outcome(press.job))
                return
            yield {self._status: views.progress(press.job), self._cancel: gr.update(visible=True), self._result: ""}
            press.job.finished.wait(_SECONDS_PER_UPDATE)
        yield gr.skip()  # type: ignore[misc]

    def _review(self, action: _Action, values: Values, request: gr.Request) -> Any:
        """Other files end the latest press. Other settings leave its result, which may have taken minutes."""
        with self._lock:
            press = self._latest.get(_visitor(request))
            if not (press and press.action is action):
                return gr.skip()
            changed = [field for field in values if values[field] != press.values[field] and field not in action.live]
            if any(isinstance(field, gr.File) for field in changed):
                self._latest.pop(_visitor(request)).job.cancel()
                return self._showing(_EMPTY)
        return {self._status: _OUTDATED if changed else ""} if press.job.views else gr.skip()

    def _stop(self, request: gr.Request) -> None:
        if press := self._latest.get(_visitor(request)):
            press.job.cancel()

    def _showing(self, result: str) -> Values:
        return {self._status: "", self._cancel: gr.update(visible=False), self._result: result}


def _visitor(request: gr.Request) -> str:
    return str(request.cookies.get(VISITOR_COOKIE) or request.session_hash)
