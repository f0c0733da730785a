package e2e

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	ocispec "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

// unpack writes an image's files into a directory that any user may enter, and returns its config.
func unpack(t *testing.T, ref, architecture, root string) ocispec.Config {
	tag, err := name.NewTag(ref, name.Insecure)
	require.NoError(t, err)
	image, err := remote.Image(tag, remote.WithPlatform(ocispec.Platform{OS: "linux", Architecture: architecture}))
	require.NoError(t, err)
	archive, err := io.ReadAll(mutate.Extract(image))
	require.NoError(t, err)
	tc.Output(t, string(archive), tc.Program(t, "tar"), "-x", "-C", root)
	require.NoError(t, os.Chmod(root, 0o755))
	file, err := image.ConfigFile()
	require.NoError(t, err)
	return file.Config
}

// jailed gives the arguments of unshare that run a command as a runtime would: in
// the root, as the image's user, with /proc, /dev/null and only this environment.
func jailed(t *testing.T, root string, config ocispec.Config, env []string, command ...string) []string {
	const script = `root=$1; shift; mkdir -p "$root/proc" "$root/dev"; touch "$root/dev/null"
mount -t proc proc "$root/proc" && mount --bind /dev/null "$root/dev/null" && exec env -i "$@"`
	return slices.Concat([]string{"--mount", "sh", "-c", script, "sh", root}, config.Env, env,
		[]string{tc.Program(t, "chroot"), "--userspec=" + config.User, root}, command)
}

// inCluster gives the sandbox its account's files and its variables, as in a pod.
func (s sandbox) inCluster(t *testing.T) (env []string) {
	config := tc.RESTConfig(t, s.cluster.KubeconfigFor(t, s.namespace, cmp.Or(s.pod.ServiceAccountName, "default")))
	authority, err := os.ReadFile(config.CAFile)
	require.NoError(t, err)
	for name, content := range map[string]string{"token": config.BearerToken, "ca.crt": string(authority), "namespace": s.namespace} {
		s.write(t, "var/run/secrets/kubernetes.io/serviceaccount/"+name, []byte(content))
	}
	server, err := url.Parse(config.Host)
	require.NoError(t, err)
	env = []string{"KUBERNETES_SERVICE_HOST=" + server.Hostname(), "KUBERNETES_SERVICE_PORT=" + server.Port()}
	for _, variable := range s.container.Env {
		if variable.ValueFrom != nil {
			variable.Value = s.namespace
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	return env
}

func probeURL(c v1.Container, probe *v1.Probe) string {
	port := probe.HTTPGet.Port.IntVal
	for _, p := range c.Ports {
		if p.Name == probe.HTTPGet.Port.StrVal {
			port = p.ContainerPort
		}
	}
	return fmt.Sprint("http://127.0.0.1:", port, probe.HTTPGet.Path)
}

// TestTheImagesRun takes the consumer's or, with -release, makes a whole release and takes every image.
func TestTheImagesRun(t *testing.T) {
	if os.Geteuid() != 0 {
		tc.Unavailable(t, "only root can become an image's user")
	}
	if !tc.InNetworkNamespace(t) { // in which the shipped ports are free
		return
	}
	archcheck := tc.Binary(t, "archcheck")
	t.Setenv("PATH", filepath.Dir(tc.Program(t, "helm"))+":"+os.Getenv("PATH"))
	registry := tc.StartRegistry(t, "", "")
	repository := registry.Host + "/kubemoor"
	dist := t.TempDir()
	programs := []string{"consumer"}
	command := []string{"./internal/images", "consumer"}
	if *release {
		programs = examples()
		command = []string{"./internal/release", "--output=" + dist}
	}
	tc.Output(t, "", "go", slices.Concat([]string{"run", "-C", tc.Root()}, command, []string{"--insecure", "--tag=v1.2.3", "--repository=" + repository})...)
	imageOf := func(program string) string { return repository + "/" + program + ":v1.2.3" }
	t.Setenv("XDG_CACHE_HOME", t.TempDir())

	for _, program := range programs {
		report := tc.Output(t, "", archcheck, "--verify-binaries", "--require=amd64,arm64", "--image="+imageOf(program), "--insecure-registry="+registry.Host)
		assert.Equal(t, 2, strings.Count(report, "verified"), report)
		root := t.TempDir()
		config := unpack(t, imageOf(program), "amd64", root)
		assert.Contains(t, tc.Output(t, "", tc.Program(t, "unshare"), jailed(t, root, config, nil, config.Entrypoint[0], "--version")...), "kubemoor "+program)
	}
	onArm64 := func(program string, args ...string) string {
		root := t.TempDir()
		config := unpack(t, imageOf(program), "arm64", root)
		return tc.Output(t, "", tc.Program(t, "qemu-aarch64"), append([]string{root + config.Entrypoint[0]}, args...)...)
	}
	assert.Contains(t, onArm64("consumer", "--version"), "kubemoor consumer v1.2.3")
	if *release {
		assert.Contains(t, onArm64("quickstart"), "all of its pods are on arm64")
		assert.Contains(t, onArm64("archcheck", "--verify-binaries", "--require=arm64", "--image="+imageOf("webhook"), "--insecure-registry="+registry.Host), "/webhook is arm64")
		assert.Equal(t, 11, strings.Count(tc.Output(t, "", "sh", "-c", `cd "$0" && sha256sum -c SHA256SUMS`, dist), "OK"))
		assert.Contains(t, tc.Output(t, "", "helm", "template", dist+"/kubemoor-1.2.3.tgz"), imageOf("webhook"))
	}

	c := tc.Start(t)
	for _, program := range []string{"webhook", "archmove", "consumer", "expander", "extender", "nanny"} {
		c.Install(t, program+"/deploy")
	}
	c.Kubectl(t, tc.Output(t, "", filepath.Join(tc.Root(), "examples/expander/deploy/certificate.sh"), t.TempDir()), "apply", "-f", "-")
	deployments, err := c.Client.AppsV1().Deployments("").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	for _, d := range deployments.Items {
		s := newSandbox(t, c, d.Namespace, d.Spec.Template.Spec)
		if !slices.Contains(programs, s.program()) {
			continue
		}
		t.Run(s.program(), func(t *testing.T) {
			c.Namespace(t, d.Namespace)
			config := unpack(t, imageOf(s.program()), "amd64", s.root)
			entrypoint := config.Entrypoint
			if len(s.container.Command) > 0 {
				entrypoint = s.container.Command
			}
			process := tc.Run(t, tc.Program(t, "unshare"), jailed(t, s.root, config, s.inCluster(t), slices.Concat(entrypoint, s.container.Args)...)...)
			process.WaitForURL(t, probeURL(s.container, s.container.LivenessProbe))
			process.WaitForURL(t, probeURL(s.container, s.container.ReadinessProbe))
			assert.Zero(t, process.Stop())
		})
	}
}
