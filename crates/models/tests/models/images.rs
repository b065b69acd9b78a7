use std::io::Cursor;

use cairn_models::{ImageStore, Reply, ToolCall, ToolResult, image_ids};
use cairn_testkit::{Project, Received, assert_has, assert_lacks};
use image::{ImageFormat, Rgb, RgbImage};

use crate::*;

fn encoded(image: &RgbImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = Cursor::new(Vec::new());
    image.write_to(&mut bytes, format).expect("an image");
    bytes.into_inner()
}

fn add_dot(store: &ImageStore, red: u8) -> String {
    let dot = encoded(&RgbImage::from_pixel(1, 1, Rgb([red, 0, 0])), ImageFormat::Png);
    store.add("dot.png", &dot).expect("it is stored")
}

fn read_result(text: &str) -> [Message; 2] {
    let call = ToolCall { id: "a".into(), name: "read".into(), arguments: json!({}) };
    let result = ToolResult { id: "a".into(), name: "read".into(), text: text.into() };
    [
        Message::Assistant(Reply { calls: vec![call], ..Reply::default() }),
        Message::Results(vec![result]),
    ]
}

#[test]
fn each_api_gets_the_images_of_messages_and_results_in_its_own_form() {
    let project = Project::with(&[]);
    let store = ImageStore(Some(project.path("images")));
    let (sent, read) = (add_dot(&store, 1), add_dot(&store, 2));
    let messages = [&[Message::User(format!("Look.\n{sent}"))][..], &read_result(&read)].concat();
    for api in APIS {
        let server = ModelServer::start(|_| Script::text("Red."));
        respond(&Remote { images: store.clone(), ..remote(api, &server, "a") }, &messages, true);
        let body = &server.requests()[0].body;
        let [first, second] = [&sent, &read].map(|line| {
            let data = store.images_in(line)[0].base64();
            let url = format!("data:image/png;base64,{data}");
            match api {
                "anthropic" => json!({ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": data } }),
                "openai-responses" => json!({ "type": "input_image", "image_url": url }),
                "openai-chat" => json!({ "type": "image_url", "image_url": { "url": url } }),
                _ => json!({ "inlineData": { "mimeType": "image/png", "data": data } }),
            }
        });
        let (of_user, of_tool) = match api {
            "anthropic" => ("/messages/0/content/1/source", "/messages/2/content/0/content/1"),
            "openai-responses" => ("/input/1/content/1", "/input/3/output/1"),
            "openai-chat" => ("/messages/1/content/1", "/messages/4/content/1"),
            _ => ("/contents/0/parts/1", "/contents/2/parts/1"),
        };
        assert_eq!(body.pointer(of_user), Some(first.get("source").unwrap_or(&first)), "{api}");
        assert_eq!(body.pointer(of_tool), Some(&second), "{api}");
    }
}

#[test]
fn a_model_that_cannot_see_fails_on_a_new_image_and_goes_on_without_an_old_one() {
    let project = Project::with(&[]);
    let store = ImageStore(Some(project.path("images")));
    let line = add_dot(&store, 1);
    for status in [400, 404, 500] {
        let server = ModelServer::start(move |request: &Received| {
            match request.body.to_string().contains("base64") {
                true => {
                    Script::error(status, "", json!({ "message": "image input is not supported" }))
                }
                false => Script::text("Fine."),
            }
        });
        let model = Remote { images: store.clone(), ..remote("openai-chat", &server, "a") };
        let End::Failed(failure) =
            respond(&model, &[Message::User(format!("Look.\n{line}"))], true).0.end
        else {
            panic!("it went on")
        };
        assert_has(&failure.to_string(), &["cannot see images", "another --model"]);
        let messages = [&[Message::User("Look.".into())][..], &read_result(&line)].concat();
        assert_eq!(respond(&model, &messages, true).0.reply.text, "Fine.");
        assert_has(&server.requests()[2].texts().concat(), &["this model cannot see images"]);
        assert_eq!(server.count(), 3);
    }
}

#[test]
fn only_the_newest_images_are_sent_and_a_made_up_reference_stays_text() {
    let project = Project::with(&[("secret.png", "x")]);
    let store = ImageStore(Some(project.path("images")));
    let lines: Vec<String> = (0..25).map(|red| add_dot(&store, red)).collect();
    let made_up = format!("cairn://images/../secret.png cairn://images/{}.png", "0".repeat(32));
    let server = ModelServer::start(|_| Script::text("Red."));
    let model = Remote { images: store, ..remote("gemini", &server, "a") };
    respond(&model, &[Message::User(lines.join("\n") + &made_up)], false);
    let body = server.requests()[0].body.to_string();
    assert_eq!(body.matches("inlineData").count(), 20);
    assert_has(&body, &[&lines[5], &made_up]);
    assert_lacks(&body, &[&lines[4]]);
}

#[test]
fn an_image_is_shrunk_to_fit_and_a_bad_one_is_refused() {
    let project = Project::with(&[]);
    let store = ImageStore(Some(project.path("images")));
    let wide = RgbImage::new(4000, 8);
    for format in [ImageFormat::Png, ImageFormat::Jpeg, ImageFormat::Gif, ImageFormat::WebP] {
        let line = store.add("a]\nb", &encoded(&wide, format)).unwrap();
        assert!(line.starts_with("[Image ab at ") && image_ids(&line).count() == 1, "{line}");
        let stored = image::load_from_memory(&store.images_in(&line)[0].bytes).unwrap();
        assert_eq!((stored.width(), stored.height()), (2000, 4));
    }
    assert_has(&store.add("a", &encoded(&wide, ImageFormat::Png)[..60]).unwrap_err(), &["damaged"]);
    assert_has(&store.add("a", b"<svg/>").unwrap_err(), &["no PNG"]);
    let mut vast = encoded(&RgbImage::new(1, 1), ImageFormat::Gif);
    vast[6..10].fill(0xff);
    assert_has(&store.add("a", &vast).unwrap_err(), &["million pixels"]);
}
