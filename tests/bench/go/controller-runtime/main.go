// The benchmark's operator on controller-runtime: cached reads, no write when unchanged, no client rate limit.
package main

import (
	"context"
	"fmt"
	"os"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// Site is the benchmark's CR.
type Site struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Image    string `json:"image"`
		Replicas int32  `json:"replicas"`
		Greeting string `json:"greeting"`
	} `json:"spec"`
	Status struct {
		URL string `json:"url,omitempty"`
	} `json:"status"`
}

// SiteList is a list of Sites.
type SiteList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata"`
	Items           []Site `json:"items"`
}

// DeepCopyObject implements runtime.Object.
func (s *Site) DeepCopyObject() runtime.Object {
	out := *s
	s.ObjectMeta.DeepCopyInto(&out.ObjectMeta)
	return &out
}

// DeepCopyObject implements runtime.Object.
func (l *SiteList) DeepCopyObject() runtime.Object {
	out := SiteList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*Site))
	}
	return &out
}

type reconciler struct{ client.Client }

// ensure creates a child, or updates it if mutate changes it.
func (r reconciler) ensure(ctx context.Context, site *Site, child client.Object, mutate func()) error {
	child.SetName(site.Name)
	child.SetNamespace(site.Namespace)
	_, err := ctrl.CreateOrUpdate(ctx, r.Client, child, func() error {
		mutate()
		return ctrl.SetControllerReference(site, child, r.Scheme())
	})
	return err
}

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var site Site
	if err := r.Get(ctx, request.NamespacedName, &site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	labels := map[string]string{"site": site.Name}

	var config corev1.ConfigMap
	if err := r.ensure(ctx, &site, &config, func() {
		config.Data = map[string]string{"greeting": site.Spec.Greeting}
	}); err != nil {
		return ctrl.Result{}, err
	}

	var deployment appsv1.Deployment
	if err := r.ensure(ctx, &site, &deployment, func() {
		deployment.Spec.Replicas = &site.Spec.Replicas
		deployment.Spec.Selector = &metav1.LabelSelector{MatchLabels: labels}
		pod := &deployment.Spec.Template
		pod.Labels = labels
		if len(pod.Spec.Containers) == 0 {
			pod.Spec.Containers = []corev1.Container{{Name: site.Name}}
		}
		pod.Spec.Containers[0].Image = site.Spec.Image
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 8080, Protocol: corev1.ProtocolTCP}}
	}); err != nil {
		return ctrl.Result{}, err
	}

	var service corev1.Service
	if err := r.ensure(ctx, &site, &service, func() {
		service.Spec.Selector = labels
		service.Spec.Ports = []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(8080), Protocol: corev1.ProtocolTCP}}
	}); err != nil {
		return ctrl.Result{}, err
	}

	if url := fmt.Sprintf("http://%s.%s.svc", site.Name, site.Namespace); site.Status.URL != url {
		before := client.MergeFrom(site.DeepCopyObject().(*Site))
		site.Status.URL = url
		if err := r.Status().Patch(ctx, &site, before); err != nil {
			return ctrl.Result{}, err
		}
	}
	return ctrl.Result{RequeueAfter: 30 * time.Second}, nil
}

func run() error {
	ctrl.SetLogger(zap.New())
	scheme := runtime.NewScheme()
	version := schema.GroupVersion{Group: "bench.example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Site{}, &SiteList{})
	metav1.AddToGroupVersion(scheme, version)
	builtIn := runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme)
	if err := builtIn.AddToScheme(scheme); err != nil {
		return err
	}

	config := ctrl.GetConfigOrDie()
	config.QPS = -1
	manager, err := ctrl.NewManager(config, ctrl.Options{Scheme: scheme, Metrics: metrics.Options{BindAddress: "127.0.0.1:0"}})
	if err != nil {
		return err
	}
	if err := ctrl.NewControllerManagedBy(manager).
		For(&Site{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Owns(&corev1.ConfigMap{}).Owns(&appsv1.Deployment{}).Owns(&corev1.Service{}).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8}).
		Complete(reconciler{manager.GetClient()}); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
