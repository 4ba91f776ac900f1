site_name: overlapstats
theme: {name: readthedocs, highlightjs: false}
markdown_extensions: [tables, fenced_code]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            merge_init_into_class: true
            inherited_members: true
            heading_level: 3
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
nav:
  - Start here: index.md
  - Tasks:
      - labels.md
      - scores.md
      - comparisons.md
      - decisions.md
      - forecasts.md
      - leaderboards.md
      - factors.md
      - splits.md
      - ledger.md
      - live.md
      - files.md
      - scale.md
  - Reference:
      - methods.md
      - flags.md
      - validation.md
      - speed.md
      - migrating.md
      - ledger-format.md
      - api.md
      - changelog.md
      - contributing.md
