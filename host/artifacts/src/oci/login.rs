//! What is shown to a registry, and what is said when it refuses.

use docker_credential::DockerCredential;
use oci_client::{
    Reference, RegistryOperation, errors::OciDistributionError, secrets::RegistryAuth,
};

use super::{Cause, docker, token};

pub struct Login {
    pub auth: RegistryAuth,
    /// Why it is anonymous. A public repository needs no login, so this matters only after a refusal.
    absence: Option<Cause>,
}

impl Login {
    pub async fn find(image: &Reference, operation: RegistryOperation) -> Self {
        match credentials(image, operation).await {
            Ok(auth) => Self {
                auth,
                absence: None,
            },
            Err(cause) => Self {
                auth: RegistryAuth::Anonymous,
                absence: Some(cause),
            },
        }
    }

    /// Adds to a refusal why the request had no credentials.
    pub fn explain(&self, error: OciDistributionError) -> Cause {
        match &self.absence {
            Some(cause) if is_refusal(&error) => {
                format!("{error}. No credentials were sent, because {cause}").into()
            }
            _ => error.into(),
        }
    }
}

/// Whether other credentials might help. Some registries hide a private repository behind a 404.
pub fn is_refusal(error: &OciDistributionError) -> bool {
    matches!(
        error,
        OciDistributionError::UnauthorizedError { .. }
            | OciDistributionError::AuthenticationFailure(_)
            | OciDistributionError::RegistryError { .. }
            | OciDistributionError::ServerError {
                code: 401 | 403 | 404,
                ..
            }
    )
}

async fn credentials(
    image: &Reference,
    operation: RegistryOperation,
) -> Result<RegistryAuth, Cause> {
    let identity_token = match docker::credential(image.registry()).await? {
        DockerCredential::IdentityToken(token) => token,
        DockerCredential::UsernamePassword(user, password) => {
            return Ok(RegistryAuth::Basic(user, password));
        }
    };

    let auth = match token::exchange(image, operation, &identity_token).await? {
        Some(access_token) => RegistryAuth::Bearer(access_token),
        // A registry with no exchange can take it only as a password.
        None => RegistryAuth::Basic(docker::TOKEN_USER.into(), identity_token),
    };

    Ok(auth)
}
