package realengine

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	schedulerv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/kubemoor/kubemoor/internal/serving/certs"
	"github.com/kubemoor/kubemoor/schedext/simulator/internal/config"
)

const startTimeout = 2 * time.Minute

// plane is a control plane on loopback, which lives for one run.
type plane struct {
	programs map[string]string
	dir      string
	// fail ends the run when a program does.
	fail    context.CancelCauseFunc
	running sync.WaitGroup
	config  *rest.Config
}

// findPrograms looks in the directory, and then in PATH.
func findPrograms(dir string) (map[string]string, error) {
	programs := map[string]string{}
	var missing []string
	for _, name := range []string{"etcd", "kube-apiserver", "kube-scheduler"} {
		path, err := exec.LookPath(filepath.Join(dir, name))
		if err != nil {
			path, err = exec.LookPath(name)
		}
		if err != nil {
			missing = append(missing, name)
		}
		programs[name] = path
	}
	if len(missing) == 0 {
		return programs, nil
	}
	return nil, fmt.Errorf("the real engine needs %s in $KUBEBUILDER_ASSETS or on PATH. One way to get them: "+
		`"micromamba create -p ./assets -c conda-forge kubernetes-server etcd", and then set KUBEBUILDER_ASSETS to ./assets/bin`, strings.Join(missing, ", "))
}

func (p *plane) file(name string) string { return filepath.Join(p.dir, name) }

// run starts a program, which is killed when ctx ends.
func (p *plane) run(ctx context.Context, name string, args ...string) error {
	log, err := os.Create(p.file(name + ".log"))
	if err != nil {
		return err
	}
	command := exec.CommandContext(ctx, p.programs[name], args...)
	command.Stdout = log
	command.Stderr = log
	command.SysProcAttr = childAttributes()
	// With nothing else in its environment, it cannot find the cluster that this process may run in.
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + p.dir}
	if err := command.Start(); err != nil {
		return errors.Join(err, log.Close())
	}
	p.running.Go(func() {
		err := errors.Join(command.Wait(), log.Close())
		p.fail(fmt.Errorf("%s ended (%w): %s", name, err, lastLine(log.Name())))
	})
	return nil
}

func lastLine(path string) string {
	text, _ := os.ReadFile(path) // without a log there is nothing to add
	text = bytes.TrimSpace(text)
	return fmt.Sprintf("%.600s", text[bytes.LastIndexByte(text, '\n')+1:])
}

func freePorts(ctx context.Context, count int) ([]string, error) {
	var ports []string
	for range count {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }() // only at the end, so that the ports differ
		ports = append(ports, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports, nil
}

// writeCredentials makes a certificate, a token and a kubeconfig for the API server on the port.
func (p *plane) writeCredentials(port string) error {
	const validFor = 7 * 24 * time.Hour
	authority, err := certs.NewAuthority("kubemoor simulator", validFor)
	if err != nil {
		return err
	}
	pair, err := authority.Issue(validFor, "127.0.0.1")
	if err != nil {
		return err
	}
	p.config = &rest.Config{Host: "https://127.0.0.1:" + port, BearerToken: rand.Text(), QPS: -1, WarningHandler: rest.NoWarnings{}}
	p.config.CAData = authority.Cert
	const name = "simulator"
	kubeconfig := clientcmdapi.Config{
		CurrentContext: name,
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: p.config.Host, CertificateAuthorityData: authority.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: p.config.BearerToken}},
	}
	return errors.Join(
		os.WriteFile(p.file("tls.crt"), pair.Cert, 0o600),
		os.WriteFile(p.file("tls.key"), pair.Key, 0o600),
		os.WriteFile(p.file("tokens"), []byte(p.config.BearerToken+",admin,admin,system:masters\n"), 0o600),
		clientcmd.WriteToFile(kubeconfig, p.file("kubeconfig")),
	)
}

func (p *plane) servingFlags(port string) []string {
	return []string{"--bind-address=127.0.0.1", "--secure-port=" + port, "--tls-cert-file=" + p.file("tls.crt"), "--tls-private-key-file=" + p.file("tls.key")}
}

// startAPIServer starts etcd too. It turns off the admission plug-ins that would wait for controllers.
func (p *plane) startAPIServer(ctx context.Context, hasRuntimeClasses bool) error {
	ports, err := freePorts(ctx, 3)
	if err != nil {
		return err
	}
	if err := p.writeCredentials(ports[0]); err != nil {
		return err
	}
	clientURL := "http://127.0.0.1:" + ports[1]
	peerURL := "http://127.0.0.1:" + ports[2]
	err = p.run(ctx, "etcd", "--data-dir="+p.file("etcd"), "--unsafe-no-fsync", "--log-level=error", "--quota-backend-bytes=8000000000",
		"--listen-client-urls="+clientURL, "--advertise-client-urls="+clientURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	if err != nil {
		return err
	}
	if err := p.waitFor(ctx, clientURL+"/health"); err != nil {
		return err
	}
	disabled := "ServiceAccount,Priority,TaintNodesByCondition,PodSecurity,ResourceQuota"
	if !hasRuntimeClasses {
		disabled += ",RuntimeClass"
	}
	err = p.run(ctx, "kube-apiserver", append(p.servingFlags(ports[0]),
		"--etcd-servers="+clientURL, "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--token-auth-file="+p.file("tokens"), "--anonymous-auth=false", "--allow-privileged", "--enable-priority-and-fairness=false",
		"--service-account-issuer=https://kubernetes.default.svc", "--service-cluster-ip-range=127.77.0.0/16",
		"--service-account-key-file="+p.file("tls.crt"), "--service-account-signing-key-file="+p.file("tls.key"),
		"--disable-admission-plugins="+disabled)...)
	if err != nil {
		return err
	}
	return p.waitFor(ctx, p.config.Host+"/readyz")
}

// startScheduler replaces whatever the configuration says about reaching a cluster.
func (p *plane) startScheduler(ctx context.Context, given *schedulerv1.KubeSchedulerConfiguration) error {
	own := given.DeepCopy()
	own.ClientConnection.Kubeconfig = p.file("kubeconfig")
	own.ClientConnection.QPS = 10_000
	own.ClientConnection.Burst = 10_000
	own.LeaderElection.LeaderElect = new(false)
	own.PodInitialBackoffSeconds = new(int64(1))
	own.PodMaxBackoffSeconds = new(int64(1))
	text, err := config.Format(own)
	if err != nil {
		return err
	}
	if err := os.WriteFile(p.file("scheduler.yaml"), text, 0o600); err != nil {
		return err
	}
	ports, err := freePorts(ctx, 1)
	if err != nil {
		return err
	}
	if err := p.run(ctx, "kube-scheduler", append(p.servingFlags(ports[0]), "--config="+p.file("scheduler.yaml"))...); err != nil {
		return err
	}
	return p.waitFor(ctx, "https://127.0.0.1:"+ports[0]+"/readyz")
}

func (p *plane) waitFor(ctx context.Context, url string) error {
	client, err := rest.HTTPClientFor(p.config)
	if err != nil {
		return err
	}
	defer client.CloseIdleConnections()
	err = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
		if err != nil {
			return false, err
		}
		reply, err := client.Do(request)
		if err != nil {
			return false, nil // it is not listening yet
		}
		return reply.StatusCode == http.StatusOK, reply.Body.Close()
	})
	if err != nil {
		return fmt.Errorf("waiting for %s: %w", url, err)
	}
	return nil
}
