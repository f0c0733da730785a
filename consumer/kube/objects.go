package kube

import (
	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/kubemoor/kubemoor/consumer"
)

const (
	port                    = 8080
	portName, containerName = "http", "consumer"
)

func labelsOf(spec consumer.Spec) map[string]string { return map[string]string{Label: spec.Name} }

func metaOf(spec consumer.Spec) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: spec.Name, Labels: labelsOf(spec)}
}

// newTemplate meets the restricted Pod Security level.
func (c *Cluster) newTemplate(spec consumer.Spec) v1.PodTemplateSpec {
	env := []v1.EnvVar{{Name: "POD_NAME", ValueFrom: &v1.EnvVarSource{FieldRef: &v1.ObjectFieldSelector{FieldPath: "metadata.name"}}}}
	if c.opts.TokenSecret != "" {
		env = append(env, v1.EnvVar{Name: "CONSUMER_TOKEN", ValueFrom: &v1.EnvVarSource{
			SecretKeyRef: &v1.SecretKeySelector{LocalObjectReference: v1.LocalObjectReference{Name: c.opts.TokenSecret}, Key: "token"},
		}})
	}
	template := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labelsOf(spec)}, Spec: v1.PodSpec{
		NodeName: spec.Node, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false), TerminationGracePeriodSeconds: new(int64(5)),
		SecurityContext: &v1.PodSecurityContext{
			RunAsNonRoot: new(true), RunAsUser: new(int64(65532)), SeccompProfile: &v1.SeccompProfile{Type: v1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []v1.Container{{
			Name: containerName, Image: c.image, Env: env, Resources: *spec.Resources.DeepCopy(),
			Ports: []v1.ContainerPort{{Name: portName, ContainerPort: port}},
			// Patient, since a pod that is throttled on purpose answers slowly.
			ReadinessProbe: &v1.Probe{
				ProbeHandler:  v1.ProbeHandler{HTTPGet: &v1.HTTPGetAction{Path: "/readyz", Port: intstr.FromInt32(port)}},
				PeriodSeconds: 2, TimeoutSeconds: 5, FailureThreshold: 5,
			},
			SecurityContext: &v1.SecurityContext{
				AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &v1.Capabilities{Drop: []v1.Capability{"ALL"}},
			},
		}},
	}}
	if spec.Node == "" {
		template.Spec.NodeSelector = map[string]string{v1.LabelOSStable: "linux"}
	}
	if c.opts.Customize != nil {
		c.opts.Customize(&template)
		metav1.SetMetaDataLabel(&template.ObjectMeta, Label, spec.Name)
	}
	return template
}

func newDeployment(spec consumer.Spec, template v1.PodTemplateSpec) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metaOf(spec), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(max(1, spec.Replicas))), Selector: &metav1.LabelSelector{MatchLabels: labelsOf(spec)}, Template: template,
	}}
}

func newController(spec consumer.Spec, template v1.PodTemplateSpec) *v1.ReplicationController {
	return &v1.ReplicationController{ObjectMeta: metaOf(spec), Spec: v1.ReplicationControllerSpec{
		Replicas: new(int32(max(1, spec.Replicas))), Selector: labelsOf(spec), Template: &template,
	}}
}

func newService(spec consumer.Spec) *v1.Service {
	return &v1.Service{ObjectMeta: metaOf(spec), Spec: v1.ServiceSpec{Selector: labelsOf(spec), Ports: []v1.ServicePort{{Name: portName, Port: port}}}}
}
