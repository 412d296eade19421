//go:build e2e

package main

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"
)

// An image is one layer of local files, so that no registry or container engine is needed.
type image struct {
	entrypoint []string
	env        []string
	files      map[string]string // path in the image → local path
}

// newImage makes an image whose entrypoint is a local program, copied to path and run with these arguments.
func newImage(path, local string, args ...string) (*image, error) {
	i := &image{entrypoint: append([]string{path}, args...), files: map[string]string{}}
	return i, i.addProgram(path, local)
}

var sharedLibrary = regexp.MustCompile(`(?m)(/\S+) \(0x[0-9a-f]+\)$`)

// addProgram adds a program, and the shared libraries that it loads at their local paths.
func (i *image) addProgram(path, local string) error {
	if _, err := os.Stat(local); err != nil {
		return err
	}
	i.files[path] = local
	listing, err := exec.Command("ldd", local).Output()
	if _, static := errors.AsType[*exec.ExitError](err); err != nil && !static {
		return err
	}
	for _, match := range sharedLibrary.FindAllStringSubmatch(string(listing), -1) {
		i.files[filepath.Clean(match[1])] = match[1]
	}
	return nil
}

// addTrees adds folders at their local paths, with the libraries that their native modules load.
func (i *image) addTrees(folders ...string) error {
	add := func(file string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if filepath.Ext(file) == ".so" {
			return i.addProgram(file, file)
		}
		i.files[file] = file
		return nil
	}
	for _, folder := range folders {
		if err := filepath.WalkDir(folder, add); err != nil {
			return err
		}
	}
	return nil
}

// save writes the format of `docker save`, which kind, minikube, k3d and ctr all import.
func (i *image) save(archive, reference string) error {
	scratch, err := os.MkdirTemp(filepath.Dir(archive), "layer")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	digest, err := writeTar(filepath.Join(scratch, "layer.tar"), i.files)
	if err != nil {
		return err
	}
	documents := map[string]any{
		"config.json": map[string]any{
			"os": "linux", "architecture": runtime.GOARCH,
			"rootfs": map[string]any{"type": "layers", "diff_ids": []string{digest}},
			"config": map[string]any{"Entrypoint": i.entrypoint, "Env": i.env, "User": "65532:65532"},
		},
		"manifest.json": []any{map[string]any{
			"Config": "config.json", "Layers": []string{"layer.tar"}, "RepoTags": []string{reference},
		}},
	}
	members := map[string]string{"layer.tar": filepath.Join(scratch, "layer.tar")}
	for name, document := range documents {
		text, err := json.Marshal(document)
		if err != nil {
			return err
		}
		members[name] = filepath.Join(scratch, name)
		if err := os.WriteFile(members[name], text, 0o644); err != nil {
			return err
		}
	}
	_, err = writeTar(archive, members)
	return err
}

// writeTar follows symbolic links, and returns the digest of what it wrote.
func writeTar(path string, files map[string]string) (string, error) {
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	archive := tar.NewWriter(io.MultiWriter(file, hash))
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := appendFile(archive, name, files[name]); err != nil {
			return "", err
		}
	}
	if err := archive.Close(); err != nil {
		return "", err
	}
	return fmt.Sprintf("sha256:%x", hash.Sum(nil)), file.Close()
}

func appendFile(archive *tar.Writer, name, local string) error {
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := tar.Header{
		Name:    strings.TrimPrefix(name, "/"),
		Size:    info.Size(),
		Mode:    0o755,                                // whatever the local umask, the image's user gets in
		ModTime: info.ModTime().Truncate(time.Second), // Python checks its bytecode against this
	}
	if err := archive.WriteHeader(&header); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
