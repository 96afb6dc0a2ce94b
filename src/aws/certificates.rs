//! A CA bundle in the place of the system's certificates, as a company's proxy needs it.

use aws_sdk_sts::config::SharedHttpClient;
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, ConnectorBuilder};
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::problem::{Code, Problem};

/// The SDK's usual client, but for whom it trusts.
pub(super) fn client_with_bundle(bundle: &str) -> Result<SharedHttpClient, Problem> {
    let unusable = |cause: &dyn std::fmt::Display| {
        Problem::new(Code::BadFile, format!("the CA bundle {bundle} cannot be used"))
            .detail(cause.to_string())
            .hint("AWS_CA_BUNDLE, or the profile's `ca_bundle`, must name a file of PEM certificates.")
    };
    let pem = std::fs::read(bundle).map_err(|error| unusable(&error))?;
    // The SDK would panic on a certificate that it cannot read.
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(&pem) {
        roots.add(certificate.map_err(|error| unusable(&error))?).map_err(|error| unusable(&error))?;
    }
    if roots.is_empty() {
        return Err(unusable(&"It holds no certificate."));
    }
    let context = TlsContext::builder().with_trust_store(TrustStore::empty().with_pem_certificate(pem)).build();
    let context = context.map_err(|error| unusable(&error))?;
    Ok(Builder::new().build_with_connector_fn(move |settings, components| {
        let mut connector = ConnectorBuilder::default().tls_provider(Provider::Rustls(CryptoMode::AwsLc));
        connector.set_connector_settings(settings.cloned());
        connector.set_sleep_impl(components.and_then(|components| components.sleep_impl()));
        connector.proxy_config(ProxyConfig::from_env()).tls_context(context.clone()).build()
    }))
}
