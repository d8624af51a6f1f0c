"""The `[shared]` table."""

from emulator.config.fields import Section, setting


class SharedParams(Section):
    """How a run of `shared` tasks is scored."""

    energy_weight: float = setting(
        0.5, "The weight of energy in the cost; delay has the rest", ge=0, le=1
    )
    effort_price: float = setting(
        0.0, "What `priced_cost` adds for each placement that the policy scores", ge=0, le=1e6
    )
