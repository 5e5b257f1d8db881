# The hooks run the tools of the active environment, at the versions that the `lint` extra pins.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: system
        types_or: [python, pyi]
      - id: clang-format
        name: clang-format
        entry: clang-format -i
        language: system
        types: [c++]
      - id: lint-imports
        name: lint-imports
        entry: env PYTHONPATH=python lint-imports
        language: system
        files: ^(python/|pyproject\.toml$)
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^(python/|pyproject\.toml$)
        pass_filenames: false
