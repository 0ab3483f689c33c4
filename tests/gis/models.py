"""The network of `layers.town` as a pandapower net."""

import pandapower as pp

from tests.gis.layers import PLANE

CABLE = "NAYY 4x150 SE"


def pandapower_town() -> pp.pandapowerNet:
    net = pp.create_empty_network()
    places = {"T1": (0, 0), "n1": (50, 0), "n2": (80, 0), "n3": (150, 0), "T2": (200, 0), "n4": (0, -60)}
    bus = {
        name: pp.create_bus(net, 0.4, name, geodata=PLANE(*at, inverse=True)) for name, at in places.items()
    }
    medium = pp.create_bus(net, 20)
    pp.create_ext_grid(net, medium)
    pp.create_load(net, medium, 0.2, name="factory")
    for name in ("T1", "T2"):
        pp.create_transformer(net, medium, bus[name], "0.4 MVA 20/0.4 kV", name=name)
    pp.create_line(net, bus["n1"], bus["n2"], 0.03, CABLE)
    for name, near, far in (("A", "T1", "n1"), ("B", "T2", "n3"), ("C", "T1", "n4"), ("TIE", "n2", "n3")):
        line = pp.create_line(net, bus[near], bus[far], 0.05, CABLE)
        pp.create_switch(net, bus[near], line, "l", closed=name != "TIE", name=name)
    for k in (1, 2, 3):
        pp.create_load(net, bus[f"n{k}"], 0.002, name=f"m{k}")
    pp.create_asymmetric_load(net, bus["n4"], p_b_mw=0.002, name="m4")
    return net
