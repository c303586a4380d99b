services:
  main:
    command: python3 /opt/counter/server.py
    network_mode: none
    stop_grace_period: 1s
