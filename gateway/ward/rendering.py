"""The Jinja2 templates in `templates/`. Every value is escaped."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from gateway.core.wording import cause_text, duration, outcome_text, place_text, words
from gateway.storage.incidents import entry_time
from gateway.storage.trends import FAIR_COVERAGE
from gateway.ward import formats, wording

TEMPLATES = Environment(
    # The report includes a style sheet that the ward page links to.
    loader=ChoiceLoader([PackageLoader(__package__, folder) for folder in ("templates", "static")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    # An upgrade replaces the files under a page that is still running.
    auto_reload=False,
)
TEMPLATES.globals["FAIR_COVERAGE"] = FAIR_COVERAGE
TEMPLATES.filters |= {
    each.__name__: each
    for each in (
        *(formats.counted, formats.day_name, formats.number, formats.percent),
        *(formats.short_duration, wording.ending_text, wording.history, wording.incident_title),
        *(cause_text, duration, outcome_text, place_text, words),
        entry_time,
    )
}
TEMPLATES.tests["urgent"] = lambda value: isinstance(value, formats.Urgent)
TEMPLATES.tests["doubtful"] = lambda value: isinstance(value, formats.Doubtful)
