"""The `[quotas]` table."""

from typing import Annotated, Literal

from pydantic import Field

from emulator.config.fields import Section, setting


class QuotaParams(Section):
    """Tenants' quotas. Under any policy, a job over its quota is held back from the scheduler."""

    resource: Literal["gpu", "cpu"] = setting("gpu", "What the quotas count")
    tenants: dict[str, Annotated[float, Field(ge=0, le=1e12)]] = setting(
        {}, "Each tenant's quota: { vision = 16 }", "GPUs or cores"
    )
    default: float | None = setting(
        None, "The quota of every other tenant; left out, none", "GPUs or cores", ge=0, le=1e12
    )
    borrow: bool = setting(True, "Whether a tenant may pass its quota into unclaimed capacity")
    borrow_limit: float | None = setting(
        None, "How far it may pass it; left out, no limit", "GPUs or cores", ge=0, le=1e12
    )
