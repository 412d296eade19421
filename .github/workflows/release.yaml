name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  SOURCE_URL: ${{ github.server_url }}/${{ github.repository }}

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, target: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl}
          - {runner: macos-15, target: x86_64-apple-darwin}
          - {runner: macos-15, target: aarch64-apple-darwin}
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes buildah musl-tools
          make image ENGINE=buildah
      - run: make archive
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            target/dist/*.tar.gz
            target/image/*.tar
          if-no-files-found: error

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
      # cosign signs with the identity of this workflow, so there is no key to keep.
      id-token: write
    defaults:
      run:
        shell: bash -leo pipefail {0}
    env:
      HELM: helm
      COSIGN: cosign
      SYFT: syft
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Refuse a tag that is not the version in Cargo.toml
        run: grep --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: mamba-org/setup-micromamba@v2
        with:
          environment-name: release
          create-args: cosign=3.0.4 syft=1.44.0 kubernetes-helm=3.19.0
      - uses: actions/download-artifact@v5
        with:
          path: target
          merge-multiple: true
      - run: |
          rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
          echo "REPOSITORY=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - run: make bundle
      - name: Log in, for buildah and helm too
        env:
          TOKEN: ${{ github.token }}
        run: cosign login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - run: make publish
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk -v version="${GITHUB_REF_NAME#v}" '$1 == "##" { wanted = $2 == version; next } wanted' CHANGELOG.md >target/notes.md
          gh release create "$GITHUB_REF_NAME" target/dist/* --draft --verify-tag --notes-file target/notes.md
