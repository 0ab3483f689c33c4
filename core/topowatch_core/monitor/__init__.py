"""The one monitor that replay, the demo and the worker all feed."""

from topowatch_core.monitor.area import AreaMonitor

__all__ = ["AreaMonitor"]
