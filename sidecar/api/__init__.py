"""What an admin can ask and decide. The command line and the MQTT requests both come here."""
