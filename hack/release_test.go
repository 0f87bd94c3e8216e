//go:build release

package hack

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/x509"
	"debug/buildinfo"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// These tests check the files that hack/release has written. "make release" runs both.
const dist = "../dist"

var (
	version   = flag.String("version", "", "the release's version")
	platforms = flag.String("platforms", "", "the release's platforms, such as 'linux/amd64 darwin/arm64'")
)

// programs are those that have an archive for each platform.
var programs = []string{"dedup", "kubectl-dedup"}

func archiveName(program, platform string) string {
	return fmt.Sprintf("%s_%s_%s.tar.gz", program, *version, strings.ReplaceAll(platform, "/", "_"))
}

func imageName() string { return "dedup_" + *version + "_image.oci.tar" }

func chartName() string { return "dedup-operator-" + *version + ".tgz" }

func TestReleaseChecksums(t *testing.T) {
	names := []string{imageName(), chartName(), "install.yaml"}
	for platform := range strings.FieldsSeq(*platforms) {
		for _, program := range programs {
			names = append(names, archiveName(program, platform))
		}
	}
	var want []string
	for _, name := range names {
		want = append(want, fmt.Sprintf("%x  %s\n", sha256.Sum256(readDist(t, name)), name))
	}
	slices.Sort(want)
	wantEqual(t, "checksums.txt", want, slices.Sorted(strings.Lines(string(readDist(t, "checksums.txt")))))
}

func TestReleaseArchives(t *testing.T) {
	for platform := range strings.FieldsSeq(*platforms) {
		for _, program := range programs {
			name := archiveName(program, platform)
			files := untar(t, readDist(t, name))
			wantEqual(t, name, []string{program + " 755 0:0"}, files.listing())
			checkProgram(t, files[program].data, program, platform)
		}
	}
}

// descriptor is OCI's reference to a blob.
type descriptor struct {
	Digest      string
	Platform    struct{ OS, Architecture string }
	Annotations map[string]string
}

func TestReleaseImage(t *testing.T) {
	layout := untar(t, readDist(t, imageName()))
	type index struct{ Manifests []descriptor }
	images := decode[index](t, layout["index.json"].data).Manifests
	if len(images) != 1 {
		t.Fatalf("the archive has %d images, want 1", len(images))
	}
	wantEqual(t, "the image's name", "dedup:"+*version, images[0].Annotations["org.opencontainers.image.ref.name"])

	var got []string
	for _, manifest := range decode[index](t, layout.blob(t, images[0])).Manifests {
		platform := manifest.Platform.OS + "/" + manifest.Platform.Architecture
		got = append(got, platform)
		checkImage(t, layout, manifest, platform)
	}
	want := slices.DeleteFunc(strings.Fields(*platforms), func(p string) bool { return !strings.HasPrefix(p, "linux/") })
	wantEqual(t, "the image's platforms", want, got)
}

func checkImage(t *testing.T, layout archive, reference descriptor, platform string) {
	t.Helper()
	manifest := decode[struct {
		Config descriptor
		Layers []descriptor
	}](t, layout.blob(t, reference))
	image := decode[struct {
		OS, Architecture string
		Config           struct {
			User       string
			Entrypoint []string
		}
	}](t, layout.blob(t, manifest.Config))
	wantEqual(t, "the configuration's platform", platform, image.OS+"/"+image.Architecture)
	wantEqual(t, "the user", "65532:65532", image.Config.User)
	wantEqual(t, "the entry point", []string{"/dedup"}, image.Config.Entrypoint)

	files := archive{}
	for _, layer := range manifest.Layers {
		maps.Copy(files, untar(t, layout.blob(t, layer)))
	}
	const certificates = "etc/ssl/certs/ca-certificates.crt"
	wantEqual(t, "the files for "+platform, []string{
		"dedup 755 0:0", "dedup-operator 755 0:0", "etc 755 0:0", "etc/ssl 755 0:0", "etc/ssl/certs 755 0:0",
		certificates + " 644 0:0", "tmp 1777 0:0",
	}, files.listing())
	if !x509.NewCertPool().AppendCertsFromPEM(files[certificates].data) {
		t.Errorf("%s has no certificate", certificates)
	}
	for _, name := range []string{"dedup", "dedup-operator"} {
		checkProgram(t, files[name].data, name, platform)
	}
}

// hack/chart installs the packaged chart and the kustomize base on an API server.
func TestReleaseInstallsItsOwnImage(t *testing.T) {
	chart := string(untar(t, readDist(t, chartName()))["dedup-operator/Chart.yaml"].data)
	if !strings.Contains(chart, "appVersion: "+*version+"\n") {
		t.Errorf("the chart has another appVersion:\n%s", chart)
	}
	manifest := string(readDist(t, "install.yaml"))
	image := "dedup:" + *version
	wantEqual(t, "the operator's and the engine's images", []string{image, image, image}, regexp.MustCompile(`\bdedup:\S+`).FindAllString(manifest, -1))
	for _, kind := range []string{"Namespace", "CustomResourceDefinition", "ClusterRoleBinding", "Deployment"} {
		if !strings.Contains(manifest, "\nkind: "+kind+"\n") {
			t.Errorf("install.yaml has no %s", kind)
		}
	}
}

var cloudSDK = regexp.MustCompile(`^(github.com/aws/|github.com/Azure/|cloud.google.com/go/storage)`)

// checkProgram checks how a program was built, and runs it if it is for this machine.
func checkProgram(t *testing.T, program []byte, name, platform string) {
	t.Helper()
	info, err := buildinfo.Read(bytes.NewReader(program))
	must(t, err)
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	wantEqual(t, "the program", name, filepath.Base(info.Path))
	wantEqual(t, "the platform of "+name, platform, settings["GOOS"]+"/"+settings["GOARCH"])
	for _, module := range info.Deps {
		if name == "kubectl-dedup" && cloudSDK.MatchString(module.Path) {
			t.Errorf("%s links %s", name, module.Path)
		}
	}
	wantEqual(t, "CGO_ENABLED for "+name, "0", settings["CGO_ENABLED"])
	if platform != runtime.GOOS+"/"+runtime.GOARCH {
		return
	}
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, program, 0o700)) //nolint:gosec // It is a program.
	out, err := exec.CommandContext(t.Context(), path, "--version").Output()
	must(t, err)
	if !slices.Contains(strings.Fields(string(out)), *version) {
		t.Errorf("%s --version printed %q, want %s", name, out, *version)
	}
}

type file struct {
	header *tar.Header
	data   []byte
}

// archive holds a tar file's entries by name.
type archive map[string]file

// untar reads a tar file, with or without gzip.
func untar(t *testing.T, data []byte) archive {
	t.Helper()
	var in io.Reader = bytes.NewReader(data)
	if unzipped, err := gzip.NewReader(bytes.NewReader(data)); err == nil {
		in = unzipped
	}
	files, entries := archive{}, tar.NewReader(in)
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		must(t, err)
		content, err := io.ReadAll(entries)
		must(t, err)
		files[filepath.Clean(header.Name)] = file{header, content}
	}
}

// listing returns each entry's name, mode and owner.
func (a archive) listing() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(a)) {
		h := a[name].header
		lines = append(lines, fmt.Sprintf("%s %o %d:%d", name, h.Mode&0o7777, h.Uid, h.Gid))
	}
	return lines
}

func (a archive) blob(t *testing.T, d descriptor) []byte {
	t.Helper()
	data := a["blobs/"+strings.Replace(d.Digest, ":", "/", 1)].data
	wantEqual(t, "a blob's digest", d.Digest, fmt.Sprintf("sha256:%x", sha256.Sum256(data)))
	return data
}

func readDist(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dist, name))
	must(t, err)
	return data
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	must(t, json.Unmarshal(data, &value))
	return value
}

func wantEqual[T any](t *testing.T, what string, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
