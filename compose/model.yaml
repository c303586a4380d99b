# A local model behind an OpenAI-compatible API, on this machine's loopback alone.
#
#   MODEL_FILE=/path/to/model.gguf docker compose -f compose/model.yaml up --wait
#   OPENAI_BASE_URL=http://127.0.0.1:8080 cleanstage ping openai/local
#
# Trials never reach it themselves: the gateway on the host does.
name: cleanstage-model
services:
  model:
    image: ghcr.io/ggml-org/llama.cpp:server
    # --jinja turns on tool calls, for a model whose chat template has them.
    command: [--model, /model.gguf, --alias, local, --host, 0.0.0.0, --port, "8080", --ctx-size, "8192", --jinja]
    ports: ["127.0.0.1:8080:8080"]
    volumes:
      - type: bind
        source: ${MODEL_FILE:?set MODEL_FILE to the absolute path of a GGUF file}
        target: /model.gguf
        read_only: true
