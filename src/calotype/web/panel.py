"""One model's part of the page: its fields on the left, and the progress and result of each press on the right."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only, tree_structure

from calotype.errors import CalotypeError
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
_DOUBLE_CLICK_SECONDS = 1.0
_EMPTY = '<p class="empty">The result will appear here.</p>'
_OUTDATED = views.message("The settings have changed since this result. Press the button again to apply them.")
_SHOW_RESULTS = """() => {
  const results = [...document.querySelectorAll(".results")].find(each => each.offsetParent);
  const top = results.getBoundingClientRect().top;
  if (top < 0 || top > innerHeight / 2) results.scrollIntoView();
}"""
# Without preprocessing, each upload keeps its original name.
_EVENT: dict[str, Any] = {"preprocess": False, "concurrency_limit": None, "show_progress": "hidden"}
_PRESS: dict[str, Any] = _EVENT | {"trigger_mode": "multiple"}
# Gradio closes its stream when the queue runs empty, and never shows the result of a press that joins just then.
_REVIEW: dict[str, Any] = _EVENT | {"trigger_mode": "always_last", "queue": False}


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


@dataclass
class _Press:
    action: _Action
    values: Values
    job: Job
    caveat: str = ""

    def differs_from(self, values: Values) -> bool:
        return any(value != self.values[field] for field, value in values.items())

    def is_repeated_by(self, action: _Action, values: Values) -> bool:
        """A quick job may end between the two clicks of a double one."""
        is_fresh = time.monotonic() - self.job.began < _DOUBLE_CLICK_SECONDS and not self.job.is_cancelled
        return action is self.action and not self.differs_from(values) and (self.job.is_wanted or is_fresh)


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
        blocks.load(self._rejoin, None, outputs, **_EVENT)

    def last_pressed(self, request: gr.Request) -> float:
        press = self._latest.get(_visitor(request))
        return press.job.began if press else 0

    def _connect(self, action: _Action, outputs: list[Any]) -> None:
        action.button.click(self._on_press(action), action.inputs, outputs, **_PRESS)
        action.button.click(None, js=_SHOW_RESULTS)
        files = [field for field in action.inputs if isinstance(field, gr.File)]
        settings = [field for field in action.inputs if field not in (*files, *action.live)]
        for fields, review in ((files, self._review_files), (settings, self._review_settings)):
            if fields:
                changes = [field.change for field in fields]
                gr.on(changes, _on_change(review, action, fields), fields, outputs, **_REVIEW)

    def _connect_example(self, button: gr.Button, example: Example, action: _Action, outputs: list[Any]) -> None:
        def fill() -> list[Any]:
            try:
                values = tree_map(lambda field: field.value, action.fields) | example(self._runner.new_folder())
            except CalotypeError as error:
                raise gr.Error(escape(str(error)), duration=None, print_exception=False) from error
            return list(tree_structure(action.fields).flatten_up_to(tree_map_only(Path, str, values)))

        button.render()  # type: ignore[no-untyped-call]
        filled = button.click(fill, None, action.inputs, show_progress="minimal")
        filled.success(self._on_press(action), action.inputs, outputs, **_PRESS)
        filled.success(None, js=_SHOW_RESULTS)

    def _on_press(self, action: _Action) -> Callable[..., Iterator[Values]]:
        def handle(request: gr.Request, *values: Any) -> Iterator[Values]:
            yield from self._press(action, dict(zip(action.inputs, values, strict=True)), _visitor(request))

        return handle

    def _press(self, action: _Action, values: Values, visitor: str) -> Iterator[Values]:
        with self._lock:
            earlier = self._latest.get(visitor)
            if earlier and earlier.action is not action and earlier.job.is_wanted:
                gr.Warning("Wait for the job that is running, or cancel it.")
            elif not (earlier and earlier.is_repeated_by(action, values)):
                self._start(action, values, visitor)
        yield from self._follow(visitor)

    def _start(self, action: _Action, values: Values, visitor: str) -> None:
        if earlier := self._latest.get(visitor):
            earlier.job.cancel()
        labels = {flag_for(name): field.label for name, field in action.fields.items() if not isinstance(field, list)}
        job = Job(self.served.load, labels)
        self._latest[visitor] = _Press(action, values, job)
        self._runner.submit(job, lambda: action.work(job, **tree_map(values.get, action.fields)))

    def _follow(self, visitor: str) -> Iterator[Values]:
        while (press := self._latest.get(visitor)) and not press.job.finished.is_set():
            yield {self._status: views.progress(press.job), self._cancel: gr.update(visible=True), self._result: ""}
            press.job.finished.wait(_SECONDS_PER_UPDATE)
        result = views.outcome(press.job) if press else _EMPTY
        yield {
            self._status: press.caveat if press else "",
            self._cancel: gr.update(visible=False),
            self._result: result,
        }

    def _rejoin(self, request: gr.Request) -> Iterator[Values]:
        yield from self._follow(_visitor(request))

    def _review_files(self, action: _Action, files: Values, visitor: str) -> Any:
        """Other files end the latest press."""
        with self._lock:
            press = self._latest.get(visitor)
            is_ended = press and press.action is action and press.differs_from(files)
            if is_ended:
                self._latest.pop(visitor).job.cancel()
        return next(self._follow(visitor)) if is_ended else gr.skip()

    def _review_settings(self, action: _Action, settings: Values, visitor: str) -> Any:
        """Other settings leave its result, which may have taken minutes."""
        press = self._latest.get(visitor)
        if press and press.action is action:
            press.caveat = _OUTDATED if press.differs_from(settings) else ""
        return {self._status: press.caveat} if press and press.job.finished.is_set() else gr.skip()

    def _stop(self, request: gr.Request) -> None:
        if press := self._latest.get(_visitor(request)):
            press.job.cancel()


def _on_change(review: Callable[[_Action, Values, str], Any], action: _Action, fields: list[Any]) -> Callable[..., Any]:
    def handle(request: gr.Request, *values: Any) -> Any:
        return review(action, dict(zip(fields, values, strict=True)), _visitor(request))

    return handle


def _visitor(request: gr.Request) -> str:
    return str(request.cookies.get(VISITOR_COOKIE) or request.session_hash)
