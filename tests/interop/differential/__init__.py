"""Plays the same scenarios to Leat and to Apache Kafka, and compares the replies.

protocol    a codec that reads Kafka's own message definitions, and so shares nothing with Leat's
session     one scenario's conversation with one broker, written down as it goes
normalise   takes out of a conversation what no two brokers could agree on
intended    where Leat differs on purpose
scenarios   what is asked
"""
