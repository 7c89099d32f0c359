"""The frame around a recipe's page, and the web application that serves it."""

from collections.abc import Collection
from html import escape

import gradio as gr
from fastapi import FastAPI

from calotype.engine.contract.commands import Commands
from calotype.web.guard import Guard
from calotype.web.jobs import JobRunner
from calotype.web.pages import page_for

_MOST_WAITING = 16

_CSS = """
.gradio-container { width: 100%; max-width: 1240px !important; margin: auto }
footer { display: none !important }
.html-container { padding: 0 !important }
#heading h1 { margin: 0; font-size: 1.7rem; font-weight: 650 }
#heading p { margin: .25rem 0 0; color: var(--body-text-color-subdued); overflow-wrap: anywhere }
#messages p {
  margin: 0 0 .5rem; padding: .6rem .9rem; white-space: pre-wrap; overflow-wrap: anywhere;
  border-left: 4px solid #d97706; border-radius: 6px; background: #d977061a
}
#messages p[role=alert] { border-color: #dc2626; background: #dc26261a }
.picture .image-frame, .picture .image-frame img { width: 100%; height: 100%; object-fit: contain }
.upload .icon-wrap { display: none }
.upload button .wrap { min-height: 0; flex-direction: row; gap: .6em; font-size: var(--text-md) }
.hint { color: var(--body-text-color-subdued) !important; font-size: var(--text-sm) }
#gallery .grid-wrap { max-height: none }
#sliders { max-height: 340px; overflow-y: auto; flex-wrap: nowrap }
#sliders > * { flex-shrink: 0 }
"""


def build_app(runner: JobRunner, commands: Commands, name: str, host_names: Collection[str] | None) -> Guard:
    """`name` is the model's, for the heading."""
    title, build_page = page_for(runner.model, commands)
    with gr.Blocks(title=f"{title} · calotype", analytics_enabled=False, fill_width=True) as blocks:
        about = f"calotype · {name} · {runner.model.runtime}"
        gr.HTML(f"<h1>{escape(title)}</h1><p>{escape(about)}</p>", elem_id="heading", padding=False)
        build_page(runner)
    blocks.queue(max_size=_MOST_WAITING, api_open=False)
    # The default themes load their fonts from Google.
    theme = gr.themes.Base(
        primary_hue="teal",
        neutral_hue="stone",
        radius_size="lg",
        font=[gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")],
        font_mono=[gr.themes.Font("ui-monospace"), gr.themes.Font("monospace")],
    ).set(
        body_text_color_subdued="*neutral_500",
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_600",
    )
    # The guard limits uploads, because the refusal of `max_file_size` shows the file's name as HTML.
    app = gr.mount_gradio_app(
        FastAPI(openapi_url=None),
        blocks,
        "",
        theme=theme,
        css=_CSS,
        footer_links=[],
        show_error=False,
        ssr_mode=False,
    )
    return Guard(app, runner, host_names)
