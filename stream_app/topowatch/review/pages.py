"""The addresses of the review page's views, and of the forms on them."""

from collections.abc import Callable
from typing import Any

from topowatch.review import forms, grid_pages, queue_pages
from topowatch.review.queue_pages import Reader
from topowatch.review.store import ReviewStore

PAGES: dict[str, Callable[[ReviewStore, Any, Reader], str]] = {
    "/": queue_pages.queue_page,
    "/alerts/{alert_id}": queue_pages.alert_page,
    "/export": queue_pages.export_page,
    "/areas": grid_pages.fleet_page,
    "/area": grid_pages.area_page,
    "/transformer": grid_pages.transformer_page,
    "/meter": grid_pages.meter_page,
    "/switch": grid_pages.switch_page,
    "/search": grid_pages.search_page,
    "/visits": grid_pages.visits_page,
}
FORMS: dict[str, Callable[[ReviewStore, Any, forms.Form], str]] = {
    "/": forms.decide_in_queue,
    "/alerts/{alert_id}": forms.decide_on_alert,
    "/meter": forms.confirm_meter,
    "/switch": forms.confirm_switch,
    "/visits": forms.upload_sheet,
}
