"""Reaching Kafka: the connection's settings, its topics, and a producer."""
