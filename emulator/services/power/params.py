"""The `[energy]` table."""

from emulator.config.fields import Section, setting


class EnergyParams(Section):
    """What the nodes' energy costs. Their draw is set in `[cluster]`."""

    price: float | None = setting(None, "The price of energy", "money per kWh", ge=0, le=1e12)
    pue: float = setting(
        1.0, "Energy bought for each unit that the nodes draw, cooling included", "×", ge=1, le=100
    )
