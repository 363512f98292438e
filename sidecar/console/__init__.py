"""Views for people. They know only MQTT and the messages."""
