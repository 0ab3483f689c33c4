"""The usual names of the records' columns."""

from topowatch.files.headers import METER_ID, Roles

words = str.split

METER_ROLES: Roles = {
    "meter_id": METER_ID,
    "area": words("area area_id area_name network_area netzgebiet"),
    "transformer": words(
        "transformer transformer_id transformer_name transformer_no trafo trafo_id xfmr xfmr_id "
        "substation_transformer distribution_transformer secondary_substation substation substation_id"
    ),
    "feeder": words("feeder feeder_id feeder_name feeder_no lv_feeder circuit circuit_id abgang"),
    "phase": words(
        "phase phases phasing phase_code phase_designation phase_desig phases_normal phases_current "
        "connected_phase recorded_phase"
    ),
    "phase_confirmed": words("phase_confirmed phase_verified field_confirmed field_verified confirmed"),
    "service_transformer": words("service_transformer service_transformer_id service_xfmr"),
    "transformer_phases": words("transformer_phases transformer_phase_count xfmr_phases trafo_phases"),
    "connection_point": words(
        "connection_point connection_point_id service_point service_point_id usage_point usage_point_id "
        "metering_point metering_point_id zählpunkt"
    ),
    "valid_from": words("valid_from gültig_ab"),
    "substation": words("substation substation_id substation_name"),
    "longitude": words("longitude lon lng long"),
    "latitude": words("latitude lat"),
    "address": words("address service_address street_address adresse anschrift street"),
    "node": words("node node_id bus bus_id"),
    "load_id": words("load_id load_name"),
}
SWITCH_ROLES: Roles = {
    "switch_id": words("switch_id switch switch_name switch_no device_id name id"),
    "from": words("from from_node node_from from_bus node_1 bus_1 von"),
    "to": words("to to_node node_to to_bus node_2 bus_2 nach"),
    "state": words(
        "state status position switch_state normal_state normal_status closed is_closed "
        "open is_open normally_open normal_open"
    ),
    "area": METER_ROLES["area"],
    "confirmed_at": words("confirmed_at"),
    "valid_from": METER_ROLES["valid_from"],
}
ASSET_ROLES: Roles = {
    "asset_id": words("asset_id facility_id equipment_id mrid id name global_id"),
    "from": (*SWITCH_ROLES["from"], *words("from_id start_node")),
    "to": (*SWITCH_ROLES["to"], *words("to_id end_node")),
    "node": (*words("lv_node lv_bus secondary_node"), *METER_ROLES["node"]),
    "cable": words("cable cable_id line line_id"),
    "rated_voltage": words("rated_voltage nominal_voltage voltage voltage_kv vn_kv kv voltage_level"),
    "lifecycle": words("lifecycle lifecycle_status asset_status status"),
    "in_service": words("in_service"),
}
"""Of the features of a GIS layer."""
