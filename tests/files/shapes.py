"""One meter's readings in the shapes that head-ends give them, from rows of (stamp, terminal, volts)."""

import json
from datetime import UTC, datetime
from itertools import groupby

OBIS = {"L1": "1-0:32.24.0*255", "L2": "1-0:52.24.0*255", "L3": "1-0:72.24.0*255"}
CIM = {
    terminal: f"0.2.2.0.0.1.54.0.0.0.0.0.0.0.{bits}.0.29.0"
    for terminal, bits in zip(OBIS, (129, 65, 33), strict=True)
}
CIM_ENERGY = "0.0.2.4.1.1.12.0.0.0.0.0.0.0.0.3.72.0"
SENT = "2030-01-01T00:00:00Z"


def iso(time):
    return datetime.fromtimestamp(time, UTC).isoformat()


def by_stamp(rows):
    return [(time, {t: v for _, t, v in same}) for time, same in groupby(sorted(rows), lambda row: row[0])]


def by_terminal(rows):
    terminals = sorted({terminal for _, terminal, _ in rows})
    return [(one, [(time, volts) for time, terminal, volts in rows if terminal == one]) for one in terminals]


def flat(meter, rows):
    return [{"timestamp": iso(time), "meter_id": meter, "channel": t, "voltage": v} for time, t, v in rows]


def wrapper(meter, rows):
    return [{"id": "3f2a", "type": "power.reading", "time": SENT, "data": one} for one in flat(meter, rows)]


def batch(meter, rows):
    return [{"count": len(rows), "tags": ["a", "b"], "items": flat(meter, rows)}]


def connect_envelope(meter, rows):
    schema = {"type": "struct", "fields": [{"field": "voltage", "type": "double"}, {"field": "id"}]}
    return [{"schema": schema, "payload": one} for one in flat(meter, rows)]


def json_in_a_text(meter, rows):
    return [{"topic": "ami", "ts": 1, "payload": json.dumps(one)} for one in flat(meter, rows)]


def change_event(meter, rows):
    return [{"before": None, "after": one, "source": {"ts_ms": 1}, "ts_ms": 2} for one in flat(meter, rows)]


def avro_json(meter, rows):
    return [
        one | {"voltage": {"double": one["voltage"]}, "channel": {"string": one["channel"]}}
        for one in flat(meter, rows)
    ]


def terminals(meter, rows):
    return [
        {
            "header": {"deviceId": meter, "timestamp": SENT},
            "payload": {"time": iso(time), "voltage": volts, "current": dict.fromkeys(volts, 5.0)},
        }
        for time, volts in by_stamp(rows)
    ]


def quantities_in_terminals(meter, rows):
    def quantities(volts):
        return {"current": {"value": 5, "unit": "A"}, "voltage": {"value": volts / 1000, "unit": "kV"}}

    return [
        {"meter": {"id": meter}, "ts": 1000 * time, "phases": {t: quantities(v) for t, v in volts.items()}}
        for time, volts in by_stamp(rows)
    ]


def list_of_terminals(meter, rows):
    return [
        {"meter": meter, "time": time, "voltage": list(map(volts.get, OBIS))}
        for time, volts in by_stamp(rows)
    ]


def obis_keys(meter, rows):
    return [
        {"serial": meter, "time": time, "values": {OBIS[t]: v for t, v in volts.items()} | {"1-0:1.8.0": 17}}
        for time, volts in by_stamp(rows)
    ]


def named_values(meter, rows):
    return [
        {
            "device": meter,
            "time": time,
            "measurements": [{"name": f"voltage_{t}", "value": v} for t, v in volts.items()],
        }
        for time, volts in by_stamp(rows)
    ]


def list_per_meter(meter, rows):
    readings = [{"id": n, "time": iso(time), "phase": t, "value": v} for n, (time, t, v) in enumerate(rows)]
    return [
        {"meterId": meter, "timestamp": SENT, "events": [{"time": SENT, "value": 1}], "readings": readings}
    ]


def list_per_terminal(meter, rows):
    lists = {t: [{"ts": time, "v": v} for time, v in series] for t, series in by_terminal(rows)}
    return [{"meter_id": meter} | lists]


def parallel_lists(meter, rows):
    return [
        {
            "meter_id": meter,
            "channel": t,
            "timestamps": [time for time, _ in series],
            "values": [v for _, v in series],
        }
        for t, series in by_terminal(rows)
    ]


def start_and_values(meter, rows):
    def values(series):
        return [dict(series).get(time) for time in range(series[0][0], series[-1][0] + 1, 900)]

    return [
        {
            "meter": meter,
            "obis": OBIS[t],
            "start": iso(series[0][0]),
            "interval": "PT15M",
            "values": values(series),
        }
        for t, series in by_terminal(rows)
    ]


def dlms_registers(meter, rows):
    return [
        {
            "meter": meter,
            "time": time,
            "registers": [
                {"obis": OBIS[t], "value": round(v * 100), "scaler": -2, "unit": 35} for t, v in volts.items()
            ],
        }
        for time, volts in by_stamp(rows)
    ]


def interval_ends(meter, rows):
    return [{"intervalEnd": time + 900, "meter": meter, "channel": t, "voltage": v} for time, t, v in rows]


def cim_readings(meter, rows):
    readings = [
        {
            "timeStamp": iso(time),
            "value": str(v),
            "ReadingType": {"ref": CIM[t]},
            "ReadingQualities": [{"ReadingQualityType": {"ref": "1.0.0"}}],
        }
        for time, t, v in rows
    ]
    names = [{"name": meter, "NameType": {"name": "MeterID"}}, {"name": "other"}]
    payload = {
        "MeterReadings": {"MeterReading": [{"mRID": "7", "Meter": {"Names": names}, "Readings": readings}]}
    }
    return [{"Header": {"Verb": "created", "Noun": "MeterReadings", "Timestamp": SENT}, "Payload": payload}]


def cim_interval_blocks(meter, rows):
    blocks = [
        {
            "ReadingType": {"mRID": CIM[t]},
            "IntervalReadings": [{"timeStamp": iso(time), "value": v} for time, v in series],
        }
        for t, series in by_terminal(rows)
    ]
    return [{"MeterReadings": [{"Meter": {"mRID": meter}, "Readings": [], "IntervalBlocks": blocks}]}]


def dlms_buffer(meter, rows, value=lambda volts: round(volts * 100)):
    """Needs DLMS_SETTINGS. The stamps are DLMS's twelve bytes, in Central European winter time."""

    def entry(time, volts):
        at = datetime.fromtimestamp(time + 3600, UTC)
        stamp = at.year.to_bytes(2) + bytes([at.month, at.day, 255, at.hour, at.minute, 0, 0, 0xFF, 0xC4, 0])
        return [stamp.hex(), 0, *(value(volts[t]) if t in volts else None for t in OBIS)]

    return [
        {"meter": meter, "profile": {"obis": "1-0:99.1.0", "buffer": [entry(*one) for one in by_stamp(rows)]}}
    ]


DLMS_SETTINGS = {
    "columns": {"buffer[0]": "timestamp", "buffer[2]": "L1", "profile.buffer.3": "L2", "buffer[][4]": "L3"},
    "scale": 0.01,
}
WITHOUT_SETTINGS = [
    *(flat, wrapper, batch, connect_envelope, change_event, avro_json, terminals, quantities_in_terminals),
    *(list_of_terminals, obis_keys, named_values, list_per_meter, list_per_terminal, parallel_lists),
    *(start_and_values, dlms_registers, interval_ends, cim_readings, cim_interval_blocks, json_in_a_text),
]
