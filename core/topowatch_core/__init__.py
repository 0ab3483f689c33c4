"""The science of topowatch: arrays in, findings out. No I/O, no clock, no Kafka."""
