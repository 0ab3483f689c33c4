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
    "phase": words("phase phases phasing phase_code phase_designation connected_phase recorded_phase"),
    "phase_confirmed": words("phase_confirmed phase_verified field_confirmed field_verified confirmed"),
    "service_transformer": words("service_transformer service_transformer_id service_xfmr"),
    "transformer_phases": words("transformer_phases transformer_phase_count xfmr_phases trafo_phases"),
    "connection_point": words(
        "connection_point connection_point_id service_point service_point_id usage_point usage_point_id "
        "metering_point metering_point_id zählpunkt"
    ),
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
}
