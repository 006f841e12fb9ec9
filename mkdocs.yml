# The manual as a site, for Zensical. Build it with `python .ci/build_site.py`.
site_name: stepup-gait
site_description: Gait biometrics from floor pressure and from video

# That script gathers README.md, CHANGELOG.md and docs/ here, so that the README is the first page.
docs_dir: build/pages
site_dir: build/site

# Pages are files such as mats.html, so the site also opens from a disk.
use_directory_urls: false

nav:
  - Overview: README.md
  - Floor pressure:
      - docs/footsteps.md
      - docs/submissions.md
      - docs/own-parts.md
      - docs/papers.md
      - docs/mats.md
      - docs/identify.md
      - docs/methods.md
  - docs/video.md
  - Reference:
      - docs/glossary.md
      - docs/metrics.md
      - docs/formats.md
      - docs/performance.md
      - docs/architecture.md
      - CHANGELOG.md
  - Python API:
      - docs/api/index.md
      - docs/api/stepup.md
      - docs/api/submissions.md
      - docs/api/eval.md
      - docs/api/gaitvideo.md

theme:
  font: false  # Fonts would be fetched from another site.
  features: [content.code.copy, navigation.sections]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            docstring_options:  # A `Returns:` section is one description, however many lines it has.
              returns_multiple_items: false
              returns_named_value: false
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
