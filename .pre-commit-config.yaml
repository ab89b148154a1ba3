# The hooks run the active environment's tools, from the `lint` extra, as CI does.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, pyi]
        require_serial: true
      - id: layers
        name: layers
        entry: lint-imports
        language: system
        files: ^(atrxr/|pyproject\.toml$)
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^(atrxr/|pyproject\.toml$)
        pass_filenames: false
