"""The frame around the recipes' pages, and the web application that serves it."""

from collections.abc import Collection, Sequence
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import FastAPI

from calotype.web.guard import Guard
from calotype.web.pages import page_for
from calotype.web.panel import Panel
from calotype.web.runner import JobRunner
from calotype.web.served import Served


def build_blocks(models: Sequence[Served], runner: JobRunner) -> gr.Blocks:
    """One model's page, or a tab for each of several."""
    first = models[0]
    layout = page_for(first)
    title, about = layout.title, f"calotype · {first.name} · {first.runtime}"
    if len(models) > 1:
        title, about = "calotype", f"Your files stay on the computer that serves this page · {first.runtime}"
    blocks = gr.Blocks(title=title, analytics_enabled=False, fill_width=True)
    with blocks:
        gr.HTML(f"<h1>{escape(title)}</h1><p>{escape(about)}</p>", elem_id="heading")
        if len(models) > 1:
            _lay_out_tabs(blocks, models, runner)
        else:
            Panel(first, runner).lay_out(blocks, layout.build)
    blocks.queue(api_open=False)
    return blocks


def _lay_out_tabs(blocks: gr.Blocks, models: Sequence[Served], runner: JobRunner) -> None:
    panels = [Panel(served, runner) for served in models]
    with gr.Tabs() as tabs:
        for panel in panels:
            layout = page_for(panel.served)
            with gr.Tab(layout.tab, id=panel.served.name):
                gr.HTML(f"<h2>{escape(layout.title)}</h2>")
                panel.lay_out(blocks, layout.build)

    def return_to_last_used(request: gr.Request) -> Any:
        last = max(panels, key=lambda panel: panel.last_pressed(request))
        return gr.Tabs(selected=last.served.name) if last.last_pressed(request) else gr.skip()

    blocks.load(return_to_last_used, None, tabs, show_progress="hidden")


def build_app(models: Sequence[Served], runner: JobRunner, host_names: Collection[str] | None) -> Guard:
    # The default themes load their fonts from Google.
    theme = gr.themes.Base(
        primary_hue="teal",
        neutral_hue="stone",
        radius_size="lg",
        font=[gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")],
        font_mono=[gr.themes.Font("ui-monospace"), gr.themes.Font("monospace")],
    ).set(
        color_accent="*primary_700",
        body_text_color_subdued="*neutral_500",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_600",
    )
    # The guard limits uploads, because the refusal of `max_file_size` shows the file's name as HTML.
    app = gr.mount_gradio_app(
        FastAPI(openapi_url=None),
        build_blocks(models, runner),
        "",
        theme=theme,
        css=Path(__file__).with_name("page.css").read_text("utf-8"),
        footer_links=[],
        show_error=False,
        ssr_mode=False,
    )
    return Guard(app, runner, host_names)
