package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	tc "github.com/kubemoor/kubemoor/internal/testing/e2e/testcluster"
)

// sandbox does a kubelet's part for one container, with a directory in place of its file system.
type sandbox struct {
	cluster   *tc.Cluster
	namespace string
	pod       v1.PodSpec
	container v1.Container
	root      string
}

// newSandbox takes the last container, which is kubemoor's own.
func newSandbox(t *testing.T, cluster *tc.Cluster, namespace string, pod v1.PodSpec) sandbox {
	s := sandbox{cluster: cluster, namespace: namespace, pod: pod, container: pod.Containers[len(pod.Containers)-1], root: t.TempDir()}
	s.mount(t)
	return s
}

func deployed(t *testing.T, cluster *tc.Cluster, namespace, name string) sandbox {
	d, err := cluster.Client.AppsV1().Deployments(namespace).Get(t.Context(), name, metav1.GetOptions{})
	require.NoError(t, err)
	return newSandbox(t, cluster, namespace, d.Spec.Template.Spec)
}

// write reports whether the file has changed.
func (s sandbox) write(t *testing.T, path string, content []byte) bool {
	path = filepath.Join(s.root, path)
	if old, err := os.ReadFile(path); err == nil && slices.Equal(old, content) {
		return false
	}
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path+".new", content, 0o644))
	require.NoError(t, os.Rename(path+".new", path))
	return true
}

// mount writes the files of the container's ConfigMaps and Secrets, and reports whether any has changed.
func (s sandbox) mount(t *testing.T) (changed bool) {
	core := s.cluster.Client.CoreV1()
	for _, mount := range s.container.VolumeMounts {
		require.NoError(t, os.MkdirAll(filepath.Join(s.root, mount.MountPath), 0o755))
		volume := s.pod.Volumes[slices.IndexFunc(s.pod.Volumes, func(v v1.Volume) bool { return v.Name == mount.Name })]
		files := map[string][]byte{}
		if volume.ConfigMap != nil {
			configMap, err := core.ConfigMaps(s.namespace).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{})
			require.NoError(t, err)
			for name, text := range configMap.Data {
				files[name] = []byte(text)
			}
		}
		if volume.Secret != nil {
			secret, err := core.Secrets(s.namespace).Get(t.Context(), volume.Secret.SecretName, metav1.GetOptions{})
			require.NoError(t, err)
			files = secret.Data
		}
		for name, content := range files {
			changed = s.write(t, filepath.Join(mount.MountPath, name), content) || changed
		}
	}
	return changed
}

// rooted points the paths in some arguments into the directory.
func (s sandbox) rooted(args []string) []string {
	args = slices.Clone(args)
	for i, arg := range args {
		if name, value, isFlag := strings.Cut(arg, "=/"); isFlag {
			args[i] = name + "=" + filepath.Join(s.root, value)
		} else if strings.HasPrefix(arg, "/") {
			args[i] = s.root + arg
		}
	}
	return args
}

// program is the name of the container's binary.
func (s sandbox) program() string {
	name, _, _ := strings.Cut(filepath.Base(s.container.Image), ":")
	return name
}

// args are the container's, under its pod's account, and then more.
func (s sandbox) args(t *testing.T, more ...string) []string {
	return slices.Concat(s.rooted(s.container.Args), []string{"--kubeconfig=" + s.cluster.KubeconfigFor(t, s.namespace, s.pod.ServiceAccountName)}, more)
}

// serve runs the container's program until it is ready, and returns the URL of its health and metrics.
func (s sandbox) serve(t *testing.T, listen string, more ...string) (*tc.Process, string) {
	health := tc.FreeAddress(t)
	process := tc.Run(t, tc.Binary(t, s.program()), s.args(t, append(more, "--listen="+listen, "--http-listen="+health)...)...)
	process.WaitForURL(t, "http://"+health+"/readyz")
	return process, "http://" + health
}
