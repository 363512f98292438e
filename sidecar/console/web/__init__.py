"""The console in a browser: pages drawn on the server, from MQTT alone."""
