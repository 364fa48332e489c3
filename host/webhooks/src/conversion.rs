//! Answers a ConversionReview.

use konsort_domain::{Failure, Manifest};
use konsort_revision::Revision;
use kube::core::{
    Status,
    conversion::{ConversionRequest, ConversionResponse, ConversionReview},
};
use serde_json::{Value, json};

/// Converts every object of a review, or none. It fails only if `review` is not one.
pub fn convert(review: Value, revision: &Revision) -> Result<Value, Failure> {
    let review: ConversionReview = serde_json::from_value(review).map_err(Failure::permanent)?;
    let request = ConversionRequest::from_review(review).map_err(Failure::permanent)?;

    let one = |object: &Value| {
        let Some(program) = revision.program_for(object) else {
            return Err(Failure::permanent(format!(
                "no entry converts {}",
                object.kind()
            )));
        };
        konsort_generic::convert(&program.entry, object, &request.desired_api_version)
            .map_err(|failure| failure.during(object.id()))
    };
    let converted: Result<Vec<_>, _> = request.objects.iter().map(one).collect();

    let response = ConversionResponse::for_request(request);
    let response = match converted {
        Ok(objects) => response.success(objects),
        Err(failure) => response.failure(Status::failure(&failure.message, "ConversionFailed")),
    };
    Ok(json!(response.into_review()))
}
