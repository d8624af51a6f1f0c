"""The `[admission]` table."""

from emulator.config.fields import Section, setting


class AdmissionParams(Section):
    """Turning jobs away when the queue is long."""

    max_waiting: int | None = setting(
        None, "A job that arrives to find so many waiting is rejected; left out, none is", ge=1
    )


SECTION = AdmissionParams
