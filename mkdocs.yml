site_name: agent-consensus
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
use_directory_urls: false
hooks: [scripts/site_hooks.py]
theme:
  name: material
  font: false # The default would be fetched from Google.
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.tabs, search.highlight]
markdown_extensions: [pymdownx.highlight, pymdownx.superfences, toc: { permalink: true, toc_depth: 3 }]
nav:
  - Home: index.md
  - Guide:
      - guide/README.md
      - guide/first-decision.md
      - guide/extract.md
      - guide/judge.md
      - guide/guard.md
      - guide/production.md
      - guide/when-it-does-not-help.md
      - guide/glossary.md
  - Reference:
      - reference/README.md
      - The core:
          - reference/council.md
          - reference/guarantees.md
          - reference/answers.md
          - reference/text.md
          - reference/models.md
      - Every name and flag: [reference/api.md, reference/commands.md, reference/cli.md]
      - Extract and judge:
          - reference/fields.md
          - reference/ranking.md
          - reference/batch.md
          - reference/learning.md
          - reference/calibration.md
      - Guard:
          - reference/guard.md
          - reference/tool-calls.md
          - reference/proxy.md
          - reference/frameworks.md
          - reference/mcp.md
      - Production:
          - reference/journal.md
          - reference/report.md
          - reference/operating.md
          - reference/tracing.md
          - reference/temporal.md
          - reference/formats.md
      - Other protocols: [reference/deliberation.md, reference/econ.md, reference/extending.md]
      - Testing and research:
          - reference/testing.md
          - reference/faults.md
          - reference/experiments.md
          - reference/game.md
          - reference/deliberation-benchmark.md
      - reference/architecture.md
  - Results:
      - results/README.md
      - results/extraction.md
      - results/votes.md
      - results/judging.md
      - results/learning.md
      - results/guard.md
      - results/game.md
      - results/econ.md
      - results/deliberation.md
      - results/performance.md
      - results/checks.md
  - Contributing: contributing.md
