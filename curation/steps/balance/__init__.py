"""From a pool to a manifest whose train is capped, topped up or weighted."""

from curation.steps.balance.run import VERSION, balance
from curation.steps.balance.settings import BalanceSettings

__all__ = ["VERSION", "BalanceSettings", "balance"]
