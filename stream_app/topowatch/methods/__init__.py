"""Chooses the papers' methods in place of the monitor's own. Importing this loads none of them."""

from topowatch.methods.factory import MethodFactory, method_factory
from topowatch.methods.settings import MethodSettings

__all__ = ["MethodFactory", "MethodSettings", "method_factory"]
